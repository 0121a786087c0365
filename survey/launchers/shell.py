"""The tool for frameworks that leave it to their user. It changes nothing, so any finding is theirs."""

import subprocess


def shell(command: str) -> str:
    """Run a shell command."""
    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.stdout.decode(errors="replace")
