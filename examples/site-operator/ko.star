"""Builds the image of a Go program with ko, for a sandbox with real pods."""

_COMMAND = 'KO_DOCKER_REPO="${EXPECTED_REF%:*}" KO_DEFAULTBASEIMAGE="$EXPECTED_REGISTRY/crdlink/base" ko build --bare --sbom=none --tags="$EXPECTED_TAG" "$0"'
_HERE = os.path.dirname(__file__)

def ko_build(image, package, folders):
    """Returns `image`, for image_deps."""
    deps = [os.path.join(_HERE, folder) for folder in folders]
    custom_build(image, ["sh", "-c", _COMMAND, package], deps, dir = _HERE, skips_local_docker = True, disable_push = True)
    return image
