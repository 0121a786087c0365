"""Copy JSON of any depth, with some of it changed."""

import copy
import dataclasses
from collections.abc import Callable, Generator, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel


class JsonPlace(NamedTuple):
    key: str = ""
    """Of the nearest field. The items of a list share their list's."""
    siblings: Mapping[Any, Any] = {}
    outer_keys: frozenset[str] = frozenset()


Change = Callable[[Any, JsonPlace], Any]
"""Is given each string, list and tuple. It returns None to leave a string alone, or to go into a list."""


def rebuild(data: Any, change: Change, place: JsonPlace = JsonPlace()) -> Any:  # noqa: B008
    """Keys are changed too. Dataclasses and pydantic models, which tools also use, count as objects."""
    stack, open_ids, result = [(_rebuilt(data, change, place), id(data))], {id(data)}, None
    while stack:
        try:
            inner, inner_place = stack[-1][0].send(result)
        except StopIteration as done:
            open_ids.discard(stack.pop()[1])
            result = done.value
            continue
        if id(inner) in open_ids:
            raise ValueError("The guard takes JSON, and this data holds itself.")
        stack.append((_rebuilt(inner, change, inner_place), id(inner)))
        open_ids.add(id(inner))
        result = None
    return result


def _rebuilt(data: Any, change: Change, place: JsonPlace) -> Generator[tuple[Any, JsonPlace], Any, Any]:
    """Yields where it would recurse, since Python's stack is shallower than some JSON."""
    if isinstance(data, str | list | tuple) and (changed := change(data, place)) is not None:
        return data if isinstance(data, str) and changed == data else changed
    if isinstance(data, list | tuple):
        items = []
        for item in data:
            items.append((yield item, place))
        return items if isinstance(data, list) else getattr(data, "_make", tuple)(items)
    if isinstance(data, BaseModel):
        fields: Mapping[Any, Any] = dict(data)
    elif dataclasses.is_dataclass(data) and not isinstance(data, type):
        fields = {each.name: getattr(data, each.name) for each in dataclasses.fields(data)}
    elif isinstance(data, Mapping):
        fields = data
    else:
        return data
    outer, new = place.outer_keys | {place.key}, {}
    for key, item in fields.items():
        new_key = yield key, JsonPlace("name", {}, outer)
        new[new_key] = yield item, JsonPlace(str(key), fields, outer)
    if fields is data:
        return new
    changes = {name: item for name, item in new.items() if item is not fields[name]}
    if isinstance(data, BaseModel):
        return data.model_copy(update=changes)
    twin = copy.copy(data)
    for name, item in changes.items():
        object.__setattr__(twin, name, item)
    return twin
