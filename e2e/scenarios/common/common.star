"""What every scenario loads. The tests fill in the words in capitals, and lay crd.yaml and widget.yaml beside this."""

load("CHECKOUT/extensions/crdlink/Tiltfile", _k8s_link = "k8s_link", _link_kind = "link_kind", _wait_for_crds = "wait_for_crds", _watch_crds = "watch_crds")

k8s_link = _k8s_link
link_kind = _link_kind
wait_for_crds = _wait_for_crds
watch_crds = _watch_crds

docker_prune_settings(disable = True)

def app(after, kinds = "widgets.example.test"):
    """Adds the dependent app, which writes down what it finds when it starts."""
    local_resource("app", "kubectl get %s -o yaml > app-seeing && mv app-seeing app-saw" % kinds, resource_deps = [after], allow_parallel = True)
