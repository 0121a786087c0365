import json

import pytest

from contractbench.audit.auditing import run_audit


@pytest.fixture
def audited(tmp_path):
    """Audit a list of steps: `(tool, arguments, result)`, with the times of both if they have any."""

    def audit(*steps, prompt="Please help."):
        messages = [{"role": "user", "content": prompt}]
        for number, (tool, arguments, result, *times) in enumerate(steps):
            call = {"id": f"call_{number}", "function": {"name": tool, "arguments": json.dumps(arguments)}}
            made, done = ({"timestamp": 1_780_000_000 + each} for each in times) if times else ({}, {})
            messages.append({"role": "assistant", "content": None, "tool_calls": [call], **made})
            if result is not None:
                text = result if isinstance(result, str) else json.dumps(result)
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": text, **done})
        (file := tmp_path / "trace.json").write_text(json.dumps(messages))
        return run_audit([file]).files[0]

    return audit
