"""`contractbench guard`."""

from pathlib import Path

from contractbench.errors import UsageError


def guard(*command: str, state: Path | None = None) -> int:
    """Stand in front of an MCP server, and keep its long tokens and signed URLs out of the model's hands.

    An MCP client starts this in place of the server. It exits with the server's code.

    Parameters
    ----------
    command
        What starts the server, after `--`. It must speak MCP on standard input and output.
    state
        Keep the hidden values in this private file, so that handles outlive a restart.
    """
    from contractbench.guard.guard import Guard
    from contractbench.serve.guarding.messages import McpConversation
    from contractbench.serve.guarding.process import run_guarded

    if not command:
        raise UsageError(
            "Give the command that starts the server, as in: contractbench guard -- python server.py"
        )
    keeper = Guard.load(state) if state and state.exists() else Guard()
    if state:
        try:
            keeper.save(state)
        except OSError as error:
            raise UsageError(f"Can't write {state}: {error.strerror}. Give --state another file.") from None
    return run_guarded(command, McpConversation(keeper, state))
