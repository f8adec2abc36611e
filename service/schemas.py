"""The JSON that a method takes and gives, worked out from its type hints and its docstring."""

from __future__ import annotations

import inspect
import operator
import re
from collections.abc import Callable, Mapping
from functools import cache, reduce
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, JsonValue, create_model

from .workers import MAX_SECONDS

Cell = str | bool | int | float | None

_JSON_FORMS: dict[str, Any] = {
    "str": str,
    "bool": bool,
    "float": float,
    "int": Annotated[int, Field(ge=0, le=2**31)],
    "object": Cell,
    "Any": JsonValue,
    "Literal": Literal,
    "Mapping": dict,
    "Iterable": list,
    "Sequence": list,
    "tuple": tuple,
    "Time": str | float,
    "Partner": str | Annotated[list[str], Field(min_length=2, max_length=2)],
    "Previous": dict[str, JsonValue],
    "State": list[float | None] | dict[str, float | None],
    "Tasks": list[dict[str, Cell | list[str]]],
}
"""What each name in a type hint stands for in a request. None can name a file or hold code."""

_SECONDS = Annotated[float, Field(gt=0, le=MAX_SECONDS)]


class RequestBody(BaseModel):
    """The keyword arguments of a method. A field that is left out or null takes its default."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    def arguments(self) -> dict[str, Any]:
        fields = vars(self)
        given = {
            name: fields[name] for name in self.model_fields_set if fields.get(name) is not None
        }
        return given | (self.model_extra or {})  # The library says what it makes of a null there.


class OpenRequest(RequestBody):
    """For a method that takes any other keyword too: as context, or as a goal's variable."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Cell | list[Cell]] = Field(init=False)


def request_model(
    name: str, method: Callable[..., Any], hints: Mapping[str, str]
) -> type[RequestBody]:
    """The body of a request to a method.

    Args:
        name: That of the operation.
        method: Its parameters become fields, but for those whose types JSON cannot hold.
        hints: Type hints for more fields, or in place of the method's own. An empty one leaves
            its parameter out. A field that is no parameter is needed unless it may be None.
    """
    parameters = dict(inspect.signature(method).parameters)
    del parameters["self"]
    named = {p.name: p for p in parameters.values() if p.kind != p.VAR_KEYWORD}
    descriptions = _argument_descriptions(method)
    fields: dict[str, Any] = {}
    for field, hint in ({p.name: p.annotation for p in named.values()} | dict(hints)).items():
        if form := hint and _json_form(hint):
            form = _SECONDS if field == "seconds" else form
            about = descriptions.get(field)
            has_default = field in named and named[field].default is not inspect.Parameter.empty
            if not has_default and not hint.endswith("| None"):
                fields[field] = form, Field(description=about)
            else:
                fields[field] = form | None, Field(None, description=about)
    others = parameters.keys() - named.keys() - hints.keys()
    return create_model(
        f"{name.title().replace('_', '')}Request",
        __base__=OpenRequest if others else RequestBody,
        __doc__=" ".join(f"Any other field ({key}): {descriptions.get(key)}" for key in others),
        **fields,
    )


def _json_form(hint: str) -> Any:
    """The JSON form of a type hint in crewlog's own source, or None if it has none."""
    try:
        return eval(hint, {"__builtins__": {}}, _JSON_FORMS)
    except NameError:
        return None


def _argument_descriptions(method: Callable[..., Any]) -> dict[str, str]:
    section = (inspect.getdoc(method) or "").partition("Args:\n")[2].partition("\n\n")[0]
    entries = re.findall(r"^    (\w+): (.*(?:\n     .*)*)", section, re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}


def as_json(kind: Any) -> Any:
    """The type of what `plain.plain` makes of a value of this type."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return reduce(operator.or_, map(as_json, arguments))
    if origin is Literal or kind in (str, int, bool, type(None)):
        return kind
    if kind is float:
        return float | None
    if hasattr(kind, "_fields") or hasattr(kind, "__dataclass_fields__"):
        return _reply_model(kind)
    if origin and hasattr(origin, "items"):
        return dict[str, as_json(arguments[1])]  # type: ignore[misc]
    if origin and (origin is not tuple or len({*arguments} - {...}) == 1):
        return list[as_json(arguments[0])]  # type: ignore[misc]
    return Any


@cache
def _reply_model(kind: type) -> type[BaseModel]:
    fields: dict[str, Any] = {name: (as_json(of), ...) for name, of in get_type_hints(kind).items()}
    return create_model(kind.__name__, __module__=kind.__module__, **fields)
