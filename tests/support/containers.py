"""Podman, set up to run the container sandbox on a machine that can pull no image."""

import subprocess
from pathlib import Path

import pytest

BASE_IMAGE = "localhost/contractbench-base"


@pytest.fixture(scope="session")
def container_engine():
    """Makes `sandbox="docker"` work for the session. The base image is built once and kept by Podman."""
    if subprocess.run(["podman", "image", "exists", BASE_IMAGE]).returncode:
        script = Path(__file__).parents[2] / "scripts" / "build-base-image"
        subprocess.run(["env", "CONTRACTBENCH_ENGINE=podman", script, BASE_IMAGE], check=True)
    # Podman's defaults may lie above this machine's hard limits.
    ulimits = "--ulimit=nofile=4096:4096 --ulimit=nproc=4096:4096"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTRACTBENCH_ENGINE", "podman --runtime runc")
        patch.setenv("CONTRACTBENCH_BASE_IMAGE", BASE_IMAGE)
        patch.setenv("CONTRACTBENCH_RUN_OPTIONS", ulimits)
        patch.setenv("CONTRACTBENCH_BUILD_OPTIONS", f"{ulimits} --network=none")
        yield
