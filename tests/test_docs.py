"""The manual agrees with the code, and its commands run. tests/support/manual.py has the conventions."""

import ast
import asyncio
import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from contractbench.cli import COMMANDS
from contractbench.cli.parsing import parser
from contractbench.contracts import Cause, Label
from contractbench.diagnosis.labels import Blame
from contractbench.diagnosis.remedies import REMEDIES
from contractbench.packs import load_pack
from tests.support.manual import PAGES, ROOT, anchors, blocks, links, prose, table_rows
from tests.support.running import TASK, cli

DOCS = ROOT / "docs"
RUNNABLE = [page for page in PAGES if any(block.runnable for block in blocks(page))]


def name(page):
    return page.name


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_every_link_leads_somewhere(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not resolves(link)] == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert set(others) - {ROOT / link for link in links(readme)} == set()


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_every_block_is_well_formed(page):
    assert "```" not in prose(page)
    for block in blocks(page):
        match block.language:
            case "python" | "py":
                ast.parse(block.text)
            case "toml":
                tomllib.loads(block.text)
            case "yaml":
                assert yaml.safe_load(block.text)
            case "bash" | "sh":
                subprocess.run(["bash", "-n"], input=block.text, text=True, check=True)
            case other:
                assert other in ("text", "json", "jinja")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_shown_with_arguments_that_parse(command):
    lines = [line for page in PAGES for block in blocks(page) for line in block.commands()]
    assert {line[0] for line in lines} <= COMMANDS.keys()
    shown = [line for line in lines if line[0] == command]
    assert shown
    for line in shown:
        parser(command).parse_args(line)


def test_the_catalog_is_up_to_date():
    catalog = runpy.run_path(ROOT / "scripts/catalog.py")["catalog"]
    assert (DOCS / "tasks.md").read_text() == catalog(), "Run `make docs`."


def test_the_table_of_labels_is_the_vocabulary():
    expected = [[label.axis or "neither", label, label.meaning] for label in Label]
    assert table_rows(DOCS / "scoring.md", "Axis") == expected


@pytest.mark.parametrize("vocabulary", [Cause, Blame])
def test_every_cause_and_blame_is_explained(vocabulary):
    rows = table_rows(DOCS / "diagnosis.md", vocabulary.__name__)
    assert {word for row in rows for word in re.findall(r"`(\w+)`", row[0])} == set(vocabulary)


def test_the_table_of_remedies_is_the_one_that_commands_print():
    rows = table_rows(DOCS / "diagnosis.md", "For")
    assert {cause: remedy for causes, remedy in rows for cause in re.findall(r"`(\w+)`", causes)} == REMEDIES


@pytest.mark.heavy
@pytest.mark.needs("bwrap", "cc", "chromium", "curl")
@pytest.mark.parametrize("page", RUNNABLE, ids=name)
def test_a_page_can_be_followed_from_an_empty_folder(page, tmp_path):
    # No key is passed on, so a block that needs one fails and spends nothing.
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(Path.home()),
        "LANG": "C.UTF-8",
    }
    interpreters = {"bash": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
    for block in blocks(page):
        if block.title:
            (tmp_path / block.title).write_text(block.text)
        elif block.runnable:
            done = subprocess.run(
                [*interpreters[block.language], block.text],
                cwd=tmp_path,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, f"{block.text}\n{done.stdout}{done.stderr}"


@pytest.mark.heavy
@pytest.mark.needs("bwrap", "cc")
@pytest.mark.usefixtures("workplace")
def test_the_leaderboards_workflow_writes_the_page_unless_a_bundle_is_damaged():
    (workflow,) = (block for block in blocks(DOCS / "publishing.md") if block.language == "yaml")
    steps = [step.get("run", "") for step in yaml.safe_load(workflow.text)["jobs"]["page"]["steps"]]
    script = "\n".join(step for step in steps if step.startswith("contractbench"))
    environment = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "GITHUB_STEP_SUMMARY": "summary",
    }

    def job():
        return subprocess.run(["bash", "-ec", script], env=environment, capture_output=True).returncode

    cli("run", "--agent", "oracle", "--tasks", TASK, "--sandbox", "bwrap")
    cli("bundle", "--submitter", "North Lab", "--output", "bundles/north.zip")
    Path("bundles/south.zip").write_bytes(Path("bundles/north.zip").read_bytes()[:-30])
    assert (job(), Path("site").exists()) == (1, False)
    Path("bundles/south.zip").unlink()
    assert job() == 0
    assert all("North Lab" in Path(file).read_text() for file in ("site/index.html", "summary"))


@pytest.mark.needs("bwrap", "cc")
def test_the_script_behind_the_table_of_slack_gives_its_row(capsys):
    script = runpy.run_path(str(ROOT / "scripts" / "clock_costs.py"))
    asyncio.run(script["print_slack"]([load_pack("core").task("distributed-lock-acquire")]))
    assert capsys.readouterr().out.splitlines()[-1] in (ROOT / "docs" / "experiments.md").read_text()
