"""Runs one of this repository's controllers. For this repository's extensions only."""

load("./helper.star", "ask", "objects", "pods_are_simulated", "program", "refuse")
load("./operator.star", "declare_operator", "declare_program")
load("./row.star", "as_list", "declare")

_CONFIG = os.path.join(os.path.dirname(__file__), "..", "..", "config")

# That of config/deploy/base.
_HEALTH_PORT = 8081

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

def controller_command(function, name, controller, args):
    """Returns the command that runs a controller on the host, and the port of its health checks."""
    port = free_port(function, name)
    return [program("crdlink-controllers"), "--controllers=" + controller, "--context=" + k8s_context(), "--health-address=127.0.0.1:%d" % port] + args, port

def run_controller(function, name, controller, group, args = [], env = {}, image = None, image_deps = [], resource_deps = [], labels = [], service_account = False, rights = []):
    """Installs a controller's kinds and runs it: in the cluster if there is an image and the cluster can run one, and else on the host.

    `rights` are files of optional RBAC, which go with its base.
    """
    args = as_list(args)
    if [arg for arg in args if type(arg) != "string"]:
        refuse(function, name, "args: expected a list of strings")
    if image != None and (type(image) != "string" or not image):
        refuse(function, name, "image: expected the name of an image built from config/Dockerfile")
    if type(service_account) != "bool":
        refuse(function, name, "service_account: expected True or False")
    shared = {"resource_deps": resource_deps, "labels": labels}
    if image and not pods_are_simulated():
        declare(function, name, _install(controller, group, image, args) + rights, image_deps = image_deps, **shared)
        return
    if image:
        print("%s: the sandbox runs no containers, so the controller runs on the host" % name)
    command, port = controller_command(function, name, controller, args)
    if service_account:
        run = {"deployment/crdlink-" + controller: command}
        declare_operator(function, name, _install(controller, group, "crdlink", []) + rights, run, deps = command[:1], env = env, ports = {_HEALTH_PORT: port}, **shared)
        return

    # The controller waits for its kinds by itself. To depend on their row would keep it from finishing a CRD's deletion.
    declare_program(function, name, command, port, "/readyz", env, **shared)
    declare(function, name + "-crds", crds_of(group), labels = labels, private = {"host_operated": True})

def _install(controller, group, image, args):
    """Returns the YAML for one row, so that teardown keeps the controller for as long as it keeps a CRD."""
    found = decode_yaml_stream(kustomize(config_path("deploy", controller)))
    container = [o for o in found if o["kind"] == "Deployment"][0]["spec"]["template"]["spec"]["containers"][0]

    # A kubelet would expand $(NAME).
    container["image"], container["args"] = image, container["args"] + [arg.replace("$", "$$") for arg in args]
    return crds_of(group) + [encode_yaml_stream(found)]

def require_kinds(function, name, yaml, group, kinds):
    """Fails unless `yaml` holds an object of one of `kinds`, and returns those that it holds."""
    found = [ref for ref in objects(function, name, yaml) if ref["group"] == group and ref["kind"] in kinds]
    if not found:
        refuse(function, name, "yaml: holds no %s; use k8s_link for other objects" % " or ".join(kinds))
    return found
