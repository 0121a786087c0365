import pytest

from tests.support.containers import container_engine  # noqa: F401

BWRAP = pytest.param("bwrap", marks=pytest.mark.needs("bwrap", "cc"))
LOCAL = pytest.param("local", marks=pytest.mark.needs("cc"))
DOCKER = pytest.param("docker", marks=[pytest.mark.heavy, pytest.mark.needs("podman", "runc", "mmdebstrap")])


def _ready(request):
    if request.param == "docker":
        request.getfixturevalue("container_engine")
    return request.param


@pytest.fixture(params=[BWRAP, LOCAL, DOCKER])
def backend(request):
    return _ready(request)


@pytest.fixture(params=[BWRAP, DOCKER])
def isolated(request):
    return _ready(request)
