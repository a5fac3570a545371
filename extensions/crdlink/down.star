"""Has `tilt down` delete a row. For this repository's extensions only."""

load("./helper.star", "LISTING", "ask", "program", "run")

_FINISH = "crdlink-down"

# Tilt kills a delete command after this long. Each wait for finalizers has a timeout of its own.
_DELETE_TIMEOUT_SECS = 24 * 60 * 60

def _on_down(name, command, resource_deps):
    k8s_custom_deploy(name, apply_cmd = [program("crdlink"), "tilt", "nothing"], delete_cmd = command, deps = [])
    k8s_resource(name, resource_deps = resource_deps)

def declare_down(function, name, loaded, resource_deps):
    """Returns what the row must depend on, so that Tilt runs its delete command if, and only if, the row is to go."""
    if LISTING:
        k8s_yaml(encode_yaml({"apiVersion": "crdlink.dev/v1", "kind": "CrdlinkRow", "metadata": {"name": "row-" + loaded["id"]}}))
        return []
    reply = ask("down-declare", function, name, {"outline": loaded["outline"], "needs": resource_deps})
    if reply.get("warning"):
        print("warning: " + reply["warning"])
    if reply.get("drain"):
        # Only a quiet call can return the cause of a failure without also printing it.
        run("down-drain")
        failure = ask("down-drained", function, name, {}).get("failure")
        if failure:
            fail("crdlink: " + failure)

    # Tilt deletes a resource after those that depend on it, so this one comes after every row.
    if reply.get("finish"):
        _on_down(_FINISH, reply["finish"], [])
    marker = _FINISH + "-" + loaded["id"]
    _on_down(marker, reply["cmd"], resource_deps + [_FINISH])
    update_settings(k8s_upsert_timeout_secs = _DELETE_TIMEOUT_SECS)
    return [marker]
