"""What programs can depend on, in a form that can be stored and compared."""

import inspect
import json
import pkgutil
from pathlib import Path

from contractbench.cli import COMMANDS
from contractbench.cli.parsing import parser

HERE = Path(__file__).parent
NAMES = (HERE / "names.txt").read_text().split()


def flags(command):
    """Each spelling of each option, and each positional argument's place, with its default."""
    found = {}
    for argument in parser(command)[command].assemble_argument_collection():
        if argument.parse and argument.show:
            default = argument.field_info.default
            if isinstance(default, tuple) and len(default) == 1:  # It takes several values now.
                (default,) = default
            default = "required" if default is inspect.Parameter.empty else str(default)
            spellings = [name for name in argument.parameter.name if name.startswith("-")]
            places = [] if argument.index is None else [f"argument {argument.index + 1}"]
            found |= dict.fromkeys([*spellings, *places], default)
    return found


def members(name):
    """A function's parameters in order, or a class's public members with the parameters of each method."""
    value = pkgutil.resolve_name(name)
    if not inspect.isclass(value):
        return {"()": _parameters(value)}
    ours = [base for base in value.__mro__ if base.__module__.startswith("contractbench")]
    names = {each for base in ours for each in (*vars(base), *inspect.get_annotations(base))}
    public = sorted(each for each in names if not each.startswith(("_", "model_")))
    return {each: _parameters(inspect.getattr_static(value, each, None)) for each in public}


def _parameters(value):
    return " ".join(inspect.signature(value).parameters) if inspect.isfunction(value) else ""


if __name__ == "__main__":  # Run once for each release, on that release.
    interface = {"flags": {c: flags(c) for c in COMMANDS}, "members": {n: members(n) for n in NAMES}}
    print(json.dumps(interface, indent=1))
