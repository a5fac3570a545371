"""Runs one of this repository's controllers. For this repository's extensions only."""

load("./helper.star", "ask", "cluster_env", "in_sandbox", "objects", "program", "refuse")
load("./row.star", "as_list", "declare")

_CONFIG = os.path.join(os.path.dirname(__file__), "..", "..", "config")

def config_path(*names):
    """Returns the path of something under this repository's config/."""
    return os.path.abspath(os.path.join(_CONFIG, *names))

def crds_of(group):
    """Returns the files of the CRDs of one of our API groups."""
    return [path for path in sorted(listdir(config_path("crd"))) if os.path.basename(path).startswith(group + "_")]

def free_port(function, name):
    """Returns a loopback port for a row. It stays the same for as long as Tilt runs, so that a reload restarts nothing."""
    variable = "CRDLINK_PORT_%d" % abs(hash(config.main_path + name))
    if not os.getenv(variable, ""):
        os.putenv(variable, str(int(ask("port", function, name, {})["port"])))
    return int(os.getenv(variable))

def host_server(name, command, port, path, env = {}, **kwargs):
    """Adds a row that runs one of our programs, restarts it when it is rebuilt, and is green while `path` answers."""
    local_resource(
        name,
        serve_cmd = command,
        serve_env = dict(env, **cluster_env()),
        deps = command[:1],
        readiness_probe = probe(http_get = http_get_action(port, host = "127.0.0.1", path = path), period_secs = 1, failure_threshold = 1),
        allow_parallel = True,
        **kwargs
    )

def run_controller(function, name, controller, group, args = [], env = {}, needs = [], image = None, image_deps = [], resource_deps = [], labels = []):
    """Installs a controller's kinds and runs it: in the cluster if there is an image and the cluster can run one, and else on the host.

    `needs` holds the args and env of servers that must run beside a host controller under `tilt down`.
    """
    args = as_list(args)
    if [arg for arg in args if type(arg) != "string"]:
        refuse(function, name, "args: expected a list of strings")
    if image != None and (type(image) != "string" or not image):
        refuse(function, name, "image: expected the name of an image built from config/Dockerfile")
    if image and not in_sandbox():
        # One row, so that teardown keeps the controller for as long as it keeps a CRD.
        yaml = crds_of(group) + [_deployment(controller, image, args)]
        declare(function, name, yaml, image_deps = image_deps, resource_deps = resource_deps, labels = labels)
        return
    if image:
        print("%s: the sandbox runs no containers, so the controller runs on the host" % name)
    command = [program("crdlink-controllers"), "--controllers=" + controller, "--context=" + k8s_context()] + args

    # The controller waits for its kinds by itself. To depend on their row would keep it from finishing a CRD's deletion.
    port = free_port(function, name)
    host_server(name, command + ["--health-address=127.0.0.1:%d" % port], port, "/readyz", env, resource_deps = as_list(resource_deps), labels = labels)
    declare(function, name + "-crds", crds_of(group), labels = labels, private = {"drain_with": needs + [{"args": command, "env": env}]})

def _deployment(controller, image, args):
    found = decode_yaml_stream(kustomize(config_path("deploy", controller)))
    container = [o for o in found if o["kind"] == "Deployment"][0]["spec"]["template"]["spec"]["containers"][0]

    # A kubelet would expand $(NAME).
    container["image"], container["args"] = image, container["args"] + [arg.replace("$", "$$") for arg in args]
    return encode_yaml_stream(found)

def require_kinds(function, name, yaml, group, kinds):
    """Fails unless `yaml` holds an object of one of `kinds`, and returns those that it holds."""
    found = [ref for ref in objects(function, name, yaml) if ref["group"] == group and ref["kind"] in kinds]
    if not found:
        refuse(function, name, "yaml: holds no %s; use k8s_link for other objects" % " or ".join(kinds))
    return found
