"""Finds the crdlink helper and talks to it. For this repository's extensions only."""

_HERE = os.path.dirname(__file__)

# Globals freeze after a load, while the environment lasts as long as Tilt does.
_DRAINED = "CRDLINK_DRAINED"

def _script(action, name, quiet):
    return str(local(["sh", os.path.join(_HERE, "program.sh"), action, name], quiet = quiet, echo_off = True)).strip()

def program(name):
    """Returns the path of one of this repository's programs, which it builds if need be."""
    variable = "CRDLINK_PROGRAM_%d" % abs(hash(_HERE + name))
    path = os.getenv("CRDLINK_BIN", "") if name == "crdlink" else ""
    path = path or os.getenv(variable, "")
    if not path:
        path = _script("find", name, True)
        if not path:
            _script("build", name, False)
            path = _script("find", name, True)
        os.putenv(variable, path)
    return path

def _run(command, row, arguments, quiet):
    call = {
        "tilt": {
            "argv": sys.argv,
            "executable": sys.executable,
            "subcommand": config.tilt_subcommand,
            "tiltfile": config.main_path,
            "context": k8s_context(),
            "namespace": k8s_namespace(),
        },
        "row": row,
        "arguments": arguments,
    }

    # local() is also what makes Tilt refuse a context that looks like production.
    return local([program("crdlink"), "tilt", command], stdin = encode_json(call), quiet = quiet, echo_off = True)

def refuse(function, row, problem):
    """Fails the Tiltfile in the name of one call."""
    fail("%s(%r): %s" % (function, row, problem))

def ask(command, function, row, arguments):
    """Returns the helper's reply to one call of `function`, or fails with its error."""
    if type(row) != "string" or not row:
        refuse(function, row, "name: expected a string that is not empty")
    for name, value in arguments.items():
        if not _is_plain(value):
            refuse(function, row, "%s: cannot take %r; use strings, ints, lists and dicts" % (name, value))
    reply = decode_json(_run(command, row, arguments, True))
    if reply.get("error"):
        refuse(function, row, reply["error"])
    return reply

def _is_plain(value):
    if type(value) == "dict":
        return all([type(key) == "string" for key in value]) and _is_plain(value.values())
    if type(value) in ("list", "tuple"):
        return all([_is_plain(item) for item in value])
    return type(value) in ("string", "int", "bool", "NoneType")

def sources(function, row, yaml):
    """Flattens a `yaml` argument into paths and texts, and watches the paths."""
    if type(yaml) in ("list", "tuple"):
        return [source for item in yaml for source in sources(function, row, item)]
    if type(yaml) == "blob":
        return [{"text": str(yaml)}]
    if type(yaml) != "string":
        refuse(function, row, "yaml: expected paths and blobs, not %s" % type(yaml))
    if yaml and "\n" not in yaml:
        watch_file(yaml)
    return [{"path": yaml}]

def objects(function, row, yaml):
    """Returns the group, kind, namespace and name of each object in `yaml`."""
    found = ask("objects", function, row, {"yaml": sources(function, row, yaml)})["objects"]
    return [dict({"group": "", "namespace": ""}, **ref) for ref in found]

def drain_once():
    """Under `tilt down`, tears down every row before Tilt deletes anything. Returns True if that is left to Tilt."""
    if config.tilt_subcommand != "down":
        return False
    if not os.getenv(_DRAINED, ""):
        refusal = str(_run("down", "", {}, False))
        if refusal.startswith("crdlink:"):
            fail(refusal.strip())
        os.putenv(_DRAINED, "deferred" if refusal else "done")
    return os.getenv(_DRAINED) == "deferred"

def in_sandbox():
    """Tells, without asking the cluster, whether it is one of crdlink-sandbox."""
    return k8s_context() == "crdlink-sandbox"
