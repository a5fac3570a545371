"""Declares a row. For this repository's extensions only."""

load("./down.star", "declare_down")
load("./forwards.star", "with_plain_forwards")
load("./helper.star", "ask", "program", "refuse", "sources")

version_settings(constraint = ">=0.36.0")

_HELPER_ARGUMENTS = ["namespace", "kinds", "extra_pod_selectors", "pod_namespaces", "attach", "ready", "failed", "timeout", "image_deps", "port_forwards", "overrides", "ignore_pods", "grace_period", "recreate_on"]

def as_list(value):
    """Returns a list, whether `value` is one, a single item or None."""
    if value == None:
        return []
    return list(value) if type(value) in ("list", "tuple") else [value]

def declare(function, name, yaml = [], resource_deps = [], links = [], labels = [], auto_init = True, trigger_mode = None, private = {}, ignore = [], **arguments):
    """Does what k8s_link does, and names `function` in its errors. `private` holds arguments that users do not have."""
    if ignore and "run" not in private:
        refuse(function, name, "there is no argument 'ignore'")
    for argument in arguments:
        if argument not in _HELPER_ARGUMENTS:
            refuse(function, name, "there is no argument %r" % argument)
    arguments = with_plain_forwards(function, name, arguments)
    arguments.update(private, yaml = sources(function, name, yaml))
    reply = ask("load", function, name, arguments)
    nothing = [program("crdlink"), "tilt", "nothing"]
    shared = {"labels": labels, "auto_init": auto_init}
    if trigger_mode != None:
        shared["trigger_mode"] = trigger_mode
    resource_deps = as_list(resource_deps)
    if reply["images"]:
        # Tilt builds an image only for a Kubernetes resource, so this one deploys nothing.
        k8s_custom_deploy(reply["images_row"], apply_cmd = nothing, delete_cmd = nothing, deps = [], image_deps = reply["images"])
        k8s_resource(reply["images_row"], pod_readiness = "ignore", **shared)
        resource_deps.append(reply["images_row"])

    if config.tilt_subcommand == "down":
        resource_deps += declare_down(function, name, reply, resource_deps)

    local_resource(
        name,
        serve_cmd = reply["serve_cmd"],
        serve_env = reply["env"],
        readiness_probe = probe(
            exec = exec_action(reply["probe"]),
            period_secs = 1,
            timeout_secs = int(reply["probe_timeout"]),
            failure_threshold = 1,
        ),
        allow_parallel = True,
        resource_deps = resource_deps,
        links = as_list(links) + [link(forward["url"], forward["name"]) for forward in as_list(reply["links"])],
        **shared
    )
    if reply["deps"]:
        _watch_deps(reply["deps"], ignore)
    if reply["recreate"]:
        _recreate_button(name, reply["recreate"])
    config_map = reply["config_map"]
    v1alpha1.config_map(config_map["metadata"]["name"], labels = config_map["metadata"]["labels"], data = config_map["data"])

def _watch_deps(deps, ignore):
    # Tilt applies .tiltignore only to the watches that it makes itself.
    lines = [line.strip() for line in str(read_file(os.path.join(config.main_dir, ".tiltignore"), default = "")).splitlines()]
    patterns = [(config.main_dir, [line for line in lines if line and not line.startswith("#")]), (os.getcwd(), ignore)]
    ignores = [v1alpha1.ignore_def(base_path = base, patterns = some) for base, some in patterns if some]
    v1alpha1.file_watch(deps["name"], labels = deps["labels"], watched_paths = deps["paths"], ignores = ignores)

def _recreate_button(row, button):
    v1alpha1.ui_button(
        button["name"],
        labels = button["labels"],
        text = "Recreate",
        requires_confirmation = True,
        location = {"component_id": row, "component_type": "Resource"},
    )
