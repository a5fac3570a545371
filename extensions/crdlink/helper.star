"""Finds the crdlink helper and talks to it. For this repository's extensions only."""

_HERE = os.path.dirname(__file__)

# Set for the loads that `tilt down` starts to learn what goes. It names their Tiltfile, since any Tilt that they run inherits it.
_NESTED = decode_json(os.getenv("CRDLINK_NESTED_LOAD", "") or "{}")
_IS_NESTED = _NESTED.get("tiltfile") == config.main_path

# A nested `tilt down` is there only to list what it would delete. This fails it, with that list, before it deletes anything.
LISTING = _IS_NESTED and config.tilt_subcommand == "down"
if LISTING:
    k8s_resource(new_name = "crdlink-listing-%d" % abs(hash(_HERE)), objects = ["crdlink-no-such-object"])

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

def _folder():
    """Returns this Tilt's private folder. The first call makes it, and so pins the cluster."""
    if _IS_NESTED:
        return _NESTED["folder"]

    # Globals freeze after a load, while the environment lasts as long as Tilt does.
    variable = "CRDLINK_FOLDER_%d" % abs(hash(repr([config.main_path, sys.argv])))
    if not os.getenv(variable, ""):
        reply = decode_json(_call("pin", "", "", {}, True))
        if reply.get("error"):
            fail("crdlink: " + reply["error"])
        os.putenv(variable, reply["path"])
    return os.getenv(variable)

def cluster_env():
    """Returns the variables that keep a program on the host to this Tilt's cluster, user and namespace."""
    return {"KUBECONFIG": os.path.join(_folder(), "kubeconfig")}

def _call(command, folder, row, arguments, quiet):
    call = {
        "tilt": {
            "argv": sys.argv,
            "executable": sys.executable,
            "subcommand": config.tilt_subcommand,
            "tiltfile": config.main_path,
            "context": k8s_context(),
            "namespace": k8s_namespace(),
            "extension": _HERE,
            "folder": folder,
        },
        "row": row,
        "arguments": arguments,
    }

    # local() is also what makes Tilt refuse a context that looks like production.
    return local([program("crdlink"), "tilt", command], stdin = encode_json(call), quiet = quiet, echo_off = True)

def run(command):
    """Runs one of the helper's commands that take no arguments, and shows its output."""
    _call(command, _folder(), "", {}, False)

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
    reply = decode_json(_call(command, _folder(), row, arguments, True))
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

def in_sandbox():
    """Tells, without asking the cluster, whether it is one of crdlink-sandbox."""
    return k8s_context() in ("crdlink-sandbox", "crdlink-sandbox-real")

def pods_are_simulated():
    """Tells, without asking the cluster, whether it is a sandbox that runs no containers."""
    return k8s_context() == "crdlink-sandbox"

def check_version(function, row, version, example):
    """Fails unless `version` can be part of a release's URL."""
    if type(version) != "string" or not version or [char for char in version.elems() if char not in "0123456789.-alphbetrc"]:
        refuse(function, row, "version: %r is not a release; write it as %r" % (version, example))

def download_release(url, project, expected):
    """Returns the text of a project's install file, which has to hold `expected`."""
    return str(local(["sh", os.path.join(_HERE, "release.sh"), url, project, expected], quiet = True, echo_off = True))
