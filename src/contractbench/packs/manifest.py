"""A pack's manifest, `pack.toml`, and a task's deliberately wrong solutions, `mistakes.toml`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from contractbench.contracts.versions import NEWEST_RULES, PackVersion
from contractbench.diagnosis.labels import Cause, Label
from contractbench.errors import UsageError, invalid_fields

M = TypeVar("M", bound=BaseModel)
_Version = Annotated[str, Field(pattern=r"^\d+\.\d+\.\d+$")]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class EarlierVersion(_Strict):
    """How a version that the pack still plays differs from the newest, beyond `at_least` checks."""

    rules: int = Field(1, ge=1)
    without: list[str] = Field([], description="The tasks that were added later.")
    dials: dict[str, dict[str, Any]] = Field({}, description="By task, the defaults that have changed since.")


class Manifest(_Strict):
    name: str = Field(pattern=r"^[a-z0-9][a-z0-9_-]*$")
    version: _Version = Field(description="Any change of outcomes needs a new one.")
    rules: int = Field(1, ge=1, description="Which behaviour of the shared parts the pack is written for.")
    track: Literal["core", "community", "experimental"]
    licence: str
    sources: list[str] = Field(description="The standards, papers or failures behind the tasks.")
    description: str = ""
    groups: dict[str, list[str]] = Field({}, description="Named sets of tasks, selected as `@name`.")
    changes: dict[str, str] = Field({}, description="What each version changed.")
    earlier: dict[_Version, EarlierVersion] = Field({}, description="The older versions that still play.")
    length_dials: dict[str, float] = Field({}, description="The characters that each unit of a dial adds.")
    level_dial: str | None = Field(None, description="The dial whose steps each multiply the work, if any.")

    @model_validator(mode="after")
    def _check_versions(self) -> Self:
        if max([self.rules, *(each.rules for each in self.earlier.values())]) > NEWEST_RULES:
            raise ValueError(f"this release knows rules up to {NEWEST_RULES}. Upgrade ContractBench")
        for number in self.earlier:
            if PackVersion(number).at_least(self.version):
                raise ValueError(f"{number} is listed under [earlier], but is not before {self.version}")
        return self

    @property
    def differences(self) -> EarlierVersion:
        """How `version` differs from the pack's newest."""
        return self.earlier.get(self.version, _NO_DIFFERENCES)


_NO_DIFFERENCES = EarlierVersion.model_construct()


class Mistake(_Strict):
    """The reference solution with an agent's mistake edited in, and the verdict that it must get."""

    story: str = Field(description="What the agent got wrong.")
    edits: list[tuple[str, str]] = Field(
        min_length=1, description="Text of the solution, and its replacement."
    )
    label: Label
    reward: float = Field(ge=0, le=1)
    cause: Cause | None = Field(None, description="The cause that some violation must have.")
    dials: dict[str, Any] = Field({}, description="The dials that it is played with, if not the defaults.")

    def apply(self, solution: str) -> str:
        for old, new in self.edits:
            if old not in solution:
                raise UsageError(f"The mistake {self.story!r} edits text that the solution lacks: {old!r}")
            solution = solution.replace(old, new)
        return solution


class Mistakes(_Strict):
    mistake: list[Mistake] = []


def read_toml(file: Path, model: type[M]) -> M:
    try:
        return model.model_validate(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise UsageError(f"Fix {file}: {invalid_fields(error)}") from error
    except (OSError, ValueError) as error:
        raise UsageError(f"Can't read {file}: {error}") from error
