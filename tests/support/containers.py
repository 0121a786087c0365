"""Podman, set up to run the container sandbox on a machine that can pull no image."""

import resource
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
    ceilings = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
    hard = {name: resource.getrlimit(which)[1] for name, which in ceilings.items()}
    ulimits = " ".join(f"--ulimit={name}={value}:{value}" for name, value in hard.items() if value > 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONTRACTBENCH_ENGINE", "podman --runtime runc")
        patch.setenv("CONTRACTBENCH_BASE_IMAGE", BASE_IMAGE)
        patch.setenv("CONTRACTBENCH_RUN_OPTIONS", ulimits)
        patch.setenv("CONTRACTBENCH_BUILD_OPTIONS", f"{ulimits} --network=none")
        yield
