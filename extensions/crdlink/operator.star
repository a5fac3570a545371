"""Declares a row whose workloads run on this machine. For this repository's extensions only."""

load("./helper.star", "in_sandbox", "pods_are_simulated", "refuse")
load("./row.star", "as_list", "declare")

def _with_text_keys(ports):
    """JSON has no other keys."""
    if type(ports) != "dict":
        return ports
    return {str(key): _with_text_keys(value) for key, value in ports.items()}

def declare_operator(function, name, yaml, run = {}, build = None, deps = [], env = {}, ports = {}, ignore = [], image_deps = [], **arguments):
    """Does what k8s_operator does, and names `function` in its errors."""
    if "private" in arguments:
        refuse(function, name, "there is no argument 'private'")
    ignore = as_list(ignore)
    if [pattern for pattern in ignore if type(pattern) != "string"]:
        refuse(function, name, "ignore: expected a pattern or a list of patterns")
    if image_deps and not (run and pods_are_simulated()):
        declare(function, name, yaml, image_deps = image_deps, **arguments)
        return
    if image_deps:
        print("%s: the sandbox runs no containers, so the operator runs on this machine, and no image is built" % name)
        update_settings(suppress_unused_image_warnings = as_list(image_deps))
    host = {"run": run or {}, "build": build, "deps": deps, "env": env, "ports": _with_text_keys(ports), "sandbox": in_sandbox(), "simulated": pods_are_simulated()}
    declare(function, name, yaml, private = host, ignore = ignore, **arguments)

def declare_program(function, name, command, port, path, env = {}, private = {}, **arguments):
    """Adds a row that runs one of our programs as the user, restarts it when it is rebuilt, and is green while `path` answers."""
    probe = {"httpGet": {"path": path, "port": port}, "periodSeconds": 1, "failureThreshold": 1}
    program = {"name": os.path.basename(command[0]), "command": command, "probe": probe}
    declare(function, name, private = dict(private, program = program, env = env, deps = command[:1]), **arguments)
