"""What a fragment of a Tiltfile takes for granted."""

def docker_build(ref, context):
    """A stand-in, as there is no Docker here."""
    custom_build(ref, "echo %s:1 > ../built" % ref, [], outputs_image_ref_to = "../built", skips_local_docker = True, disable_push = True)

def api():
    """A resource of the project's own."""
    k8s_yaml(blob(str(read_file("operator.yaml")).replace("operator", "api")))
