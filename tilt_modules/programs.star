"""Has the extensions run this checkout's programs, and rebuilds those on an edit."""

_ROOT = os.path.dirname(os.path.dirname(__file__))
_BUILD = ["make", "--no-print-directory", "-C", _ROOT, "build"]

def build_programs():
    """Adds the row `build`. A row that runs one of the programs restarts when its file changes."""
    helper = os.path.join(_ROOT, "bin", "crdlink")

    # Once for each run of Tilt, and not at all under `make demo`, which has just built them.
    if os.getenv("CRDLINK_BIN", "") != helper:
        local(_BUILD)
    os.putenv("CRDLINK_BIN", helper)
    local_resource(
        "build",
        cmd = _BUILD,
        deps = [os.path.join(_ROOT, source) for source in ["apis", "cmd", "controllers", "internal", "config/crd", "go.mod", "go.sum"]],
        ignore = [os.path.join(_ROOT, "**", pattern) for pattern in ["*_test.go", "testdata"]],
        auto_init = False,
        allow_parallel = True,
        labels = "toolkit",
    )
