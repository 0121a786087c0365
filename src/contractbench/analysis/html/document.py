"""What the web pages share: a frame, styles, the theme, and a policy that lets only our script run."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from contractbench.analysis import table
from contractbench.diagnosis.labels import Label
from contractbench.diagnosis.remedies import REMEDIES
from contractbench.diagnosis.wording import counted
from contractbench.version import __version__

_SHARED = (
    *("dom.js", "theme.js", "address.js", "place.js", "filters.js", "list.js", "violation.js"),
    *("base.css", "violation.css"),
)


def render_page(template: str, assets: Sequence[str], index: dict[str, Any], **context: Any) -> str:
    """Fill a template that extends `base.html`. Its scripts get `index` as data."""
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = table.printable
    environment.tests["strong"] = lambda cell: isinstance(cell, table.Strong)
    script, style = (_joined([*_SHARED, *assets], suffix) for suffix in (".js", ".css"))
    return environment.get_template(template).render(
        context,
        counted=counted,
        remedies=REMEDIES,
        index=index | {"meanings": {label: label.meaning for label in Label}, "remedies": REMEDIES},
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


def _joined(names: Sequence[str], suffix: str) -> str:
    folder = files(__package__) / "assets"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names if name.endswith(suffix))
