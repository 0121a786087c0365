"""Harbor in an environment of its own, running on Podman with no image to pull."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from contractbench.integrations.harbor.export import requirements
from tests.support.containers import BASE_IMAGE

PACKAGES = ("harbor==0.26.0", "podman-compose==1.6.0")
IMAGE = "localhost/contractbench-harbor-base"
SHARED_LAYERS = "localhost/contractbench-harbor-layers"
CACHE = user_cache_path("contractbench-tests")

# The base image gains pip and an offline index, so the exported Dockerfiles run as they are.
DOCKERFILE = f"""\
FROM {BASE_IMAGE}
COPY . /wheels
RUN python3 "$(echo /wheels/pip-*.whl)/pip" install --no-index --break-system-packages /wheels/pip-*.whl
ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
"""


@dataclass
class Harbor:
    variables: dict

    def run(self, program, *arguments):
        command = [shutil.which(program, path=self.variables["PATH"]), *map(str, arguments)]
        done = subprocess.run(command, env=self.variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def job(self, tasks, agent, folder, at_once=8):
        """Run every task in a folder, and return the job's folder."""
        # Harbor removes a trial's images. This one keeps the layers that they share.
        self.run("podman", "build", "--network=none", "-t", SHARED_LAYERS, next(tasks.glob("*/tests")))
        options = ["--env", "podman", "--jobs-dir", folder.parent, "--job-name", folder.name, "--quiet"]
        self.run("harbor", "run", "--path", tasks, "--agent", agent, "--n-concurrent", at_once, *options)
        return folder


@pytest.fixture(scope="session")
def harbor(container_engine, tmp_path_factory):
    scratch, programs = tmp_path_factory.mktemp("harbor"), install() / "bin"
    ulimits = ["nofile=4096:4096", "nproc=4096:4096"]  # Podman's defaults may lie above the hard limits.
    settings = scratch / "containers.conf"
    settings.write_text(f'[containers]\ndefault_ulimits = {ulimits}\n[engine]\nruntime = "runc"\n')
    variables = {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "HOME": os.environ["HOME"],
        "CONTAINERS_CONF": str(settings),
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    harbor = Harbor(variables)

    ask = "import sys; print(*sys.version_info[:2], sep='.')"
    python = harbor.run("podman", "run", "--rm", "--network=none", BASE_IMAGE, "python3", "-c", ask).strip()
    wheels = CACHE / f"wheels-{python}"
    download = ["download", "-q", "--only-binary=:all:", f"--python-version={python}", f"--dest={wheels}"]
    subprocess.run([programs / "pip", *download, "pip==25.2", *requirements()], check=True)
    (scratch / "Dockerfile").write_text(DOCKERFILE)
    harbor.run("podman", "build", "--network=none", "-t", IMAGE, "-f", scratch / "Dockerfile", wheels)
    yield harbor
    harbor.run("podman", "rmi", "--ignore", SHARED_LAYERS)


def install():
    folder = CACHE / "+".join(PACKAGES).replace("==", "-")
    if not (folder / "installed").exists():
        subprocess.run([_newer_python(), "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", "--no-compile", *PACKAGES], check=True)
        (folder / "installed").touch()
    return folder


def _newer_python():
    """Harbor needs Python 3.12."""
    pyenv, conda = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")), CACHE / "python"
    found = [sys.executable, shutil.which("python3.12"), *pyenv.glob("versions/3.12*/bin/python")]
    check = "import sys, ensurepip; sys.exit(sys.version_info < (3, 12))"
    for python in filter(None, [*found, shutil.which(conda / "bin/python")]):
        if subprocess.run([python, "-c", check], capture_output=True).returncode == 0:
            return python
    if not shutil.which("micromamba"):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("Harbor needs Python 3.12: put python3.12 or micromamba on the PATH")
    subprocess.run(
        ["micromamba", "create", "-qy", "-p", conda, "-c", "conda-forge", "python=3.12"], check=True
    )
    return conda / "bin/python"
