"""Real SDKs and frameworks, each with only loopback, an empty environment and a scratch home."""

import sys
from pathlib import Path

import pytest

from survey.frameworks import FRAMEWORKS
from survey.isolation import probe_in_isolation
from tests.support.probing import SUPPORT

pytestmark = [pytest.mark.heavy, pytest.mark.needs("bwrap")]

BY_KEY = {framework.key: framework for framework in FRAMEWORKS}


def probe(command):
    found = probe_in_isolation(command, [Path(sys.executable).parent], ["--timeout", "200"])
    assert (len(found["checks"]), found["notes"]) == (32, [])
    return found, {c["name"]: c["verdict"] for c in found["checks"] if c["verdict"] != "intact"}


@pytest.mark.parametrize(
    "arguments",
    [
        *(f"{api} {way}" for api in ("chat", "responses", "messages") for way in ("whole", "streamed")),
        "responses streamed built-in",
        "messages whole built-in",
    ],
)
def test_each_api_through_its_own_sdk(arguments):
    api, way, *_ = arguments.split()
    found, findings = probe(["python", str(SUPPORT / "sdk_agent.py"), *arguments.split()])
    assert (found["api"], found["streamed"], found["output_limit"], findings) == (
        api,
        way != "whole",
        None,
        {},
    )


@pytest.mark.parametrize("key", ["pydantic-ai", "openai-agents"])
def test_a_framework_that_changes_nothing(key):
    found, findings = probe(BY_KEY[key].command)
    assert (found["tool"], found["output_limit"], findings) == ("shell", None, {})


def test_inspects_limit_is_the_16_kib_that_it_documents():
    found, findings = probe(BY_KEY["inspect"].command)
    assert found["limits"] == [
        {"size": 16 * 1024, "unit": "bytes", "keeps": "head_and_tail", "announced": True}
    ]
    assert findings == {"long_output": "cut"}
