"""Reads which parts were asked for, from `tilt up -- PART…` or from {"parts": […]} in tilt_config.json."""

load("../extensions/crdlink/helper.star", "pods_are_simulated")

def chosen_parts(needs_sandbox):
    """Returns the parts that were named, or else all that can run on this cluster."""
    choices = ", ".join(needs_sandbox.keys())
    config.define_string_list("parts", args = True, usage = "Any of: " + choices)
    possible = [part for part, needed in needs_sandbox.items() if pods_are_simulated() or not needed]
    chosen = config.parse().get("parts") or possible
    for part in chosen:
        if part not in needs_sandbox:
            fail("there is no part %r; choose from: %s" % (part, choices))
        if part not in possible:
            fail("the part %r runs only in the sandbox; use `make up PARTS=%s`" % (part, part))
    return [part for part in possible if part in chosen]
