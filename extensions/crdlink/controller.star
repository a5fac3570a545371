"""Runs one of this repository's controllers on the host. For this repository's extensions only."""

load("./helper.star", "ask", "program")
load("./row.star", "as_list", "declare")

_CRDS = os.path.join(os.path.dirname(__file__), "..", "..", "config", "crd")

def crds_of(group):
    """Returns the files of the CRDs of one of our API groups."""
    return [path for path in sorted(listdir(_CRDS)) if os.path.basename(path).startswith(group + "_")]

def free_port(function, name):
    """Returns a loopback port for a row. It stays the same for as long as Tilt runs, so that a reload restarts nothing."""
    variable = "CRDLINK_PORT_%d" % abs(hash(config.main_path + name))
    if not os.getenv(variable, ""):
        os.putenv(variable, str(int(ask("port", function, name, {})["port"])))
    return int(os.getenv(variable))

def host_controller(function, name, controller, group, args = [], env = {}, deps = [], resource_deps = [], labels = []):
    """Adds the row `name`, which runs a controller, and `name`-crds, which installs its kinds."""
    command = [program("crdlink-controllers"), "--controllers=" + controller, "--context=" + k8s_context()] + args

    # The controller waits for its kinds by itself. To depend on their row would keep it from finishing a CRD's deletion.
    port = free_port(function, name)
    local_resource(
        name,
        serve_cmd = command + ["--health-address=127.0.0.1:%d" % port],
        serve_env = env,
        deps = deps,
        readiness_probe = probe(http_get = http_get_action(port, host = "127.0.0.1", path = "/readyz"), period_secs = 1, failure_threshold = 1),
        allow_parallel = True,
        resource_deps = as_list(resource_deps),
        labels = labels,
    )
    declare(function, name + "-crds", crds_of(group), labels = labels, private = {"drain_with": {"args": command, "env": env}})
