"""Has the extensions run this checkout's programs, and rebuilds those on an edit."""

_ROOT = os.path.dirname(os.path.dirname(__file__))
_BUILD = ["make", "--no-print-directory", "-C", _ROOT, "build"]

def build_programs():
    """Adds the row `build`. A row that runs one of the programs restarts when its file changes."""
    helper = os.path.join(_ROOT, "bin", "crdlink")
    if not os.path.exists(helper):
        local(_BUILD)
    os.putenv("CRDLINK_BIN", helper)
    local_resource(
        "build",
        cmd = _BUILD,
        deps = [os.path.join(_ROOT, source) for source in ["apis", "cmd", "controllers", "internal", "go.mod"]],
        ignore = [os.path.join(_ROOT, "**", pattern) for pattern in ["*_test.go", "testdata"]],
        auto_init = False,
        allow_parallel = True,
        labels = "toolkit",
    )
