"""The files of a Harbor task."""

import gzip
import io
import json
import re
import tarfile
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jinja2

from contractbench.agents.builtin.reference import read_solution, solution_command
from contractbench.contracts.clock import Site
from contractbench.contracts.seeds import epoch_for
from contractbench.episode.instance import Instance
from contractbench.episode.spec import EpisodeSpec, Options, configure_served
from contractbench.errors import UsageError
from contractbench.integrations.harbor import handover
from contractbench.integrations.harbor.handover import Ticket
from contractbench.packs import TaskInfo
from contractbench.packs.templates import CANARY

BASE_IMAGE = "python:3.12-bookworm"

# By path in a task's folder.
_TEMPLATES = {
    "task.toml": "task.toml",
    "instruction.md": "instruction.md",
    "environment/Dockerfile": "agent.Dockerfile",
    "environment/docker-compose.yaml": "agent.compose.yaml",
    "environment/api/Dockerfile": "harness.Dockerfile",
    "solution/solve.sh": "solve.sh",
    "tests/Dockerfile": "harness.Dockerfile",
    "tests/docker-compose.yaml": "verifier.compose.yaml",
    "tests/test.sh": "test.sh",
}
# The server and the verifier need these parts of the package, and these libraries.
_SOURCES = (
    "*.py",
    "contracts/**/*",
    "diagnosis/**/*",
    "guard/**/*",
    "results/*.py",
    "episode/**/*",
    "runs/__init__.py",
    "runs/recorder.py",
    "runs/resuming.py",
    "sandbox/**/*",
    "packs/*.py",
    "packs/core/**/*",
    "integrations/__init__.py",
    "integrations/harbor/*.py",
)
_LIBRARIES = ("h11", "jinja2", "platformdirs", "pydantic", "python-multipart")
_LATER = 12_345_678


def task_files(
    tasks: Sequence[TaskInfo], run_seed: int, options: Options, base_image: str = BASE_IMAGE
) -> dict[str, bytes]:
    """A folder for each task of the core pack, by relative path. The instances are those of run 0."""
    if not re.fullmatch(r"\w[\w./:@-]*", base_image):
        raise UsageError(f"{base_image!r} is not the name of an image, such as {BASE_IMAGE}.")
    if tasks[0].pack != "core":
        raise UsageError(f"Only the core pack can be exported, not {tasks[0].pack}.")
    configuration = configure_served(tasks, "harbor", options, sandbox="harbor")
    specs = (
        EpisodeSpec.in_run("core", task.name, configuration, "harbor/unknown", run_seed, 0) for task in tasks
    )
    return {
        f"{spec.task_id}/{path}": content
        for spec in specs
        for path, content in _files(spec, base_image).items()
    }


def requirements() -> list[str]:
    """What the server's and the verifier's images install: the versions that are installed here."""
    return [f"{name}=={version(name)}" for name in _LIBRARIES]


def _files(spec: EpisodeSpec, base_image: str) -> dict[str, bytes]:
    task, epoch = spec.task, epoch_for(spec.seed)
    site = Site(base_url=handover.BASE_URL, output_dir=str(handover.OUTPUT_DIR), epoch=epoch)
    instance, later = Instance(spec, site), Instance(spec, site.model_copy(update={"epoch": epoch + _LATER}))
    # An instruction may hold a signed URL with its expiry, and Harbor's is written now, once and for all.
    ticket = Ticket(spec=spec, epoch=None if instance.instruction == later.instruction else epoch)
    facts = {
        "task": task,
        "instance": instance,
        "calendar": ticket.epoch and datetime.fromtimestamp(ticket.epoch, UTC),
        "solution": solution_command(read_solution(task), task.solution.suffix, instance.instruction),
        "base_image": base_image,
        "requirements": requirements(),
        "handover": handover,
        "canary": CANARY,
    }
    files = {
        path: _templates().get_template(name).render(facts).encode() for path, name in _TEMPLATES.items()
    }
    for context in ("environment/api", "tests"):
        files[f"{context}/{handover.TICKET}"] = ticket.model_dump_json(indent=1).encode()
        files[f"{context}/contractbench.tar.gz"] = _package()
    return files


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    environment.filters["quoted"] = lambda text: json.dumps(str(text), ensure_ascii=False)
    return environment


@cache
def _package() -> bytes:
    """This release's source, as the same bytes every time, so that images are built from the cache."""
    root, packed = Path(__file__).parents[2], io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for file in sorted(file for pattern in _SOURCES for file in root.glob(pattern)):
            if file.is_file() and "__pycache__" not in file.parts:
                member, content = tarfile.TarInfo(str(file.relative_to(root.parent))), file.read_bytes()
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return gzip.compress(packed.getvalue(), mtime=0)
