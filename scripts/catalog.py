"""Writes docs/tasks.md from the built-in packs."""

from pathlib import Path

from contractbench.contracts import Task
from contractbench.packs import Pack, TaskInfo, built_in_packs
from contractbench.packs.pack import BUILT_IN

PAGE = Path(__file__).parents[1] / "docs" / "tasks.md"

INTRODUCTION = """\
<!-- Written by `make docs`. Change the tasks, not this page. -->
# Tasks

A pack is a named, versioned set of tasks. Scores are reported per pack and version, and never pooled.
`--tasks` takes names, globs and groups: a tier, a family, an axis, or a group that the pack names.

```bash
contractbench tasks @very_hard 'presigned-*'
contractbench tasks multi-turn-recall
```

The second command gives a task's dials with their ranges and meanings. Every task also has `ttl_scale` and
`distractor_bytes`; see [Experiments](experiments.md).
"""


def row(task: TaskInfo) -> str:
    own = {name: dial for name, dial in task.dials.items() if name not in Task.Dials.model_fields}
    dials = ", ".join(f"`{name}={str(dial.default).lower()}`" for name, dial in own.items())
    link = f"[{task.name}](../{task.folder.relative_to(BUILT_IN.parents[2])}/task.py)"
    return f"| {link} | {task.tier} | {task.axis} | {task.summary} | {task.source} | {dials} |"


def section(pack: Pack) -> str:
    manifest, tasks = pack.manifest, pack.select()
    lines = [f"## {manifest.name} {manifest.version}", "", manifest.description]
    if manifest.groups:
        groups = ", ".join(f"`@{name}` ({len(members)})" for name, members in manifest.groups.items())
        lines += ["", f"Its own groups: {groups}."]
    families = dict.fromkeys(task.family for task in tasks)
    for family in families:
        lines += ["", f"### {family}"] if len(families) > 1 else []
        lines += ["", "| Task | Tier | Axis | Contract | Source | Dials |", "|---|---|---|---|---|---|"]
        lines += [row(task) for task in tasks if task.family == family]
    return "\n".join(lines) + "\n"


def catalog() -> str:
    return "\n".join([INTRODUCTION, *map(section, built_in_packs())])


if __name__ == "__main__":
    PAGE.write_text(catalog(), encoding="utf-8")
