"""The file in which a `cmd:` agent reports: one JSON document, or one a line."""

import json
from pathlib import Path

from contractbench.episode.reporting import Reporter

VARIABLE = "CONTRACTBENCH_TRANSCRIPT_FILE"
MOST_BYTES = 256 << 20

_ARGUMENTS = (
    *("input_tokens", "output_tokens", "cost", "model"),
    *("messages", "model_input", "tool_input", "tool_output"),
)


def report_file(file: Path, report: Reporter) -> None:
    """Each document is a message, a list of them, or an object with the arguments of `report`."""
    if not file.is_file():
        return
    end, decoder = 0, json.JSONDecoder()
    try:
        if file.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is larger than {MOST_BYTES >> 20} MiB")
        text = file.read_text("utf-8-sig").rstrip()
        while end < len(text):
            while text[end].isspace():
                end += 1
            document, end = decoder.raw_decode(text, end)
            is_message = not isinstance(document, dict) or document.keys() & {"role", "type", "kind"}
            arguments = (
                {} if is_message else {name: document[name] for name in _ARGUMENTS if name in document}
            )
            report(**arguments or {"messages": document})
    except (OSError, ValueError, RecursionError) as error:
        report.unreadable(f"${VARIABLE}", " ".join(str(error).split())[:200])
