"""Reads which parts were asked for, from `tilt up -- PART…` or from {"parts": […]} in tilt_config.json."""

load("../extensions/crdlink/helper.star", "in_sandbox", "pods_are_simulated")

def chosen_parts(places):
    """Returns the parts that were named, or else all that can run on this cluster."""
    choices = ", ".join(places.keys())
    config.define_string_list("parts", args = True, usage = "Any of: " + choices)
    here = "simulated" if pods_are_simulated() else "real" if in_sandbox() else "other"
    possible = [part for part in places if here in places[part]]
    chosen = config.parse().get("parts") or possible
    for part in chosen:
        if part not in places:
            fail("there is no part %r; choose from: %s" % (part, choices))
        if part not in possible:
            fail("the part %r does not run on this cluster; use `make up PARTS=%s`, whose sandbox has simulated pods" % (part, part))
    return [part for part in possible if part in chosen]
