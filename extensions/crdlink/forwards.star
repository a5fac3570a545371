"""Reads the values of Tilt's port_forward(). For this repository's extensions only."""

load("./helper.star", "refuse")

# A value has no attributes, and its text leaves out the host and the link's path. Only a comparison can find those.
_HOSTS = ["", "localhost", "127.0.0.1", "0.0.0.0"]

def _plain(function, row, value):
    if type(value) in ("list", "tuple"):
        return [_plain(function, row, item) for item in value]
    if type(value) != "port_forward":
        return value
    local, container, name = [field.split("=", 1)[1] for field in str(value)[:-1].split(", ", 2)]
    fields = {"local_port": int(local), "container_port": int(container), "name": decode_yaml(name)}
    for host in _HOSTS:
        if value == port_forward(host = host, **fields):
            return dict(fields, host = host)
    return refuse(function, row, "port_forwards: Tilt does not let an extension read the host or link_path of port_forward(%s); " % local +
                                 "write 'HOST:%s:PORT', and add the path with links=[link(URL, NAME)]" % local)

def with_plain_forwards(function, row, arguments):
    """Returns the arguments of a row, with a dict in place of each port_forward()."""
    plain = dict(arguments)
    if "port_forwards" in plain:
        plain["port_forwards"] = _plain(function, row, plain["port_forwards"])
    if type(plain.get("overrides")) == "dict":
        plain["overrides"] = {
            key: with_plain_forwards(function, row, options) if type(options) == "dict" else options
            for key, options in plain["overrides"].items()
        }
    return plain
