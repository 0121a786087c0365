"""Short names for models: the built-in ones in `aliases.toml`, overridden by the user's."""

import os
import tomllib
from datetime import date
from pathlib import Path

from platformdirs import user_config_path
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, field_validator

from contractbench.agents.llm.additions import check_body, check_header
from contractbench.agents.llm.providers.catalog import split_model
from contractbench.errors import UsageError, invalid_fields

FILE_VARIABLE = "CONTRACTBENCH_MODELS"
_VARIABLE = r"^[A-Z_][A-Z0-9_]*$"


class Price(BaseModel):
    """US dollars for a million tokens. Cached tokens cost as much as other input unless stated."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)


class FromEnvironment(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    variable: str = Field(pattern=_VARIABLE)


class Alias(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str = Field(description="As `provider/model`.")
    base_url: str | None = None
    key_variable: str | None = Field(None, pattern=_VARIABLE)
    headers: dict[str, str | FromEnvironment] = Field({}, repr=False)
    body: dict[str, JsonValue] = {}
    price: Price | None = None
    retires: date | None = Field(None, description="When the provider stops, or stopped, serving it.")

    @field_validator("model")
    @classmethod
    def _names_a_provider(cls, model: str) -> str:
        split_model(model)
        return model

    @field_validator("headers")
    @classmethod
    def _can_be_sent(cls, headers: dict[str, str | FromEnvironment]) -> dict[str, str | FromEnvironment]:
        for name, value in headers.items():
            check_header(name, value if isinstance(value, str) else "")
        return headers

    @field_validator("body")
    @classmethod
    def _can_be_merged(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        check_body(body)
        return body


def user_file() -> Path:
    named = os.environ.get(FILE_VARIABLE)
    return Path(named).expanduser() if named else user_config_path("contractbench") / "models.toml"


def load_aliases() -> dict[str, Alias]:
    aliases = _read(Path(__file__).with_name("aliases.toml"))
    if os.environ.get(FILE_VARIABLE) or user_file().exists():
        aliases |= _read(user_file())
    return aliases


def _read(path: Path) -> dict[str, Alias]:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"Can't read the model aliases in {path}: {error}") from None
    aliases = {}
    for name, table in tables.items():
        try:
            aliases[name] = Alias.model_validate({"model": table} if isinstance(table, str) else table)
        except ValidationError as error:
            raise UsageError(
                f"The alias {name!r} in {path} is not valid ({invalid_fields(error)}). "
                f"Its fields are {', '.join(Alias.model_fields)}; a name with a dot needs quotes."
            ) from None
    return aliases
