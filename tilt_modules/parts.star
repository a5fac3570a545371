"""Reads which parts were asked for, from `tilt up -- PART…` or from {"parts": […]} in tilt_config.json."""

def chosen_parts(known):
    """Returns the parts to bring up: all of `known`, unless some were named."""
    config.define_string_list("parts", args = True, usage = "Any of: " + ", ".join(known))
    chosen = config.parse().get("parts") or known
    for part in chosen:
        if part not in known:
            fail("there is no part %r; choose from: %s" % (part, ", ".join(known)))
    return [part for part in known if part in chosen]
