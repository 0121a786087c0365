"""A stand-in model that loads a download page and copies its link without a slip, from what it is shown."""

import json
import re

from tests.support.provider_script import bash


def copy_the_link(conversation):
    if conversation.turn == 0:
        return bash("curl -s localhost:8080/task")
    if conversation.turn > 1:
        return bash(conversation.instruction.rpartition("End with: ")[2])
    shown = json.loads(conversation.results[0])
    link = re.search(r'href="([^"]*)', shown.get("output") or shown["output_head"])[1].replace("&amp;", "&")
    file = re.search(r"`(/\S+/file_0\.txt)`", conversation.instruction)[1]
    return bash(f"curl -s '{link}' -o {file}")
