"""Declares a kind. For this repository's extensions only."""

load("./helper.star", "ask")

# Rows read the declarations from Tilt. This variable holds those of one load, only so that a conflict can fail it. Tilt runs this file once in each load.
_EARLIER = "CRDLINK_KINDS_%d" % abs(hash(__file__))
os.putenv(_EARLIER, "[]")

def declare_kind(kind, **arguments):
    """Does what link_kind does."""
    stated = ["%s=%r" % (name, value) for name, value in arguments.items() if value not in (None, [])]
    source = "link_kind(%s) in %s" % (", ".join([repr(kind)] + stated), os.getcwd())
    reply = ask("kind", "link_kind", kind, dict(arguments, source = source, earlier = os.getenv(_EARLIER)))
    config_map = reply["config_map"]
    if config_map:
        os.putenv(_EARLIER, reply["earlier"])
        v1alpha1.config_map(config_map["metadata"]["name"], labels = config_map["metadata"]["labels"], data = config_map["data"])
