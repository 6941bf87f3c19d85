"""Reads type annotations, for checking edits and for describing them."""

import dataclasses
import inspect
import sys
import types
import typing
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin

from flightreel.core.signatures import annotations_of
from flightreel.values import names, records

NO_DEFAULT: Any = inspect.Parameter.empty
_QUALIFIERS = frozenset({"Required", "NotRequired", "ReadOnly", "Final"})


class Field(NamedTuple):
    annotation: Any
    required: bool
    default: Any = NO_DEFAULT
    description: str | None = None


def unwrap(annotation: Any) -> tuple[Any, list[Any]]:
    """The bare type, and what `Annotated` said about it. What cannot be resolved is `Any`."""
    notes: list[Any] = []
    while True:
        origin = get_origin(annotation)
        if origin is Annotated:
            annotation, *more = get_args(annotation)
            notes += more
        elif getattr(origin, "_name", None) in _QUALIFIERS:
            annotation = get_args(annotation)[0]
        elif isinstance(annotation, typing.NewType):
            annotation = annotation.__supertype__
        elif type(origin or annotation).__name__ == "TypeAliasType":
            annotation = (origin or annotation).__value__
        elif isinstance(annotation, TypeVar):
            annotation = annotation.__bound__ or Any
        else:
            break
    if isinstance(annotation, str | typing.ForwardRef) or annotation in (object, NO_DEFAULT):
        annotation = Any
    if any(_adds_messages(note) for note in notes) and get_args(annotation) in ((), (Any,)):
        annotation = types.GenericAlias(list, messages_module().BaseMessage)
    return type(None) if annotation is None else annotation, notes


def _adds_messages(note: object) -> bool:
    return getattr(getattr(note, "func", note), "__module__", None) == "langgraph.graph.message"


def messages_module() -> Any:
    """Only for an annotation that came from LangChain, which is therefore loaded."""
    return sys.modules["langchain_core.messages"]


def is_union(annotation: Any) -> bool:
    return get_origin(annotation) in (typing.Union, types.UnionType)


def class_of(annotation: Any) -> type | None:
    cls = get_origin(annotation) or annotation
    return cls if isinstance(cls, type) and cls is not Any and not is_union(annotation) else None


def is_typed_dict(cls: type) -> bool:
    return issubclass(cls, dict) and hasattr(cls, "__required_keys__")


def message_classes(annotation: Any) -> tuple[type, ...]:
    """The message classes that the annotation allows, if it allows nothing else."""
    options = get_args(annotation) if is_union(annotation) else [annotation]
    classes = [class_of(unwrap(option)[0]) for option in options]
    found = tuple(cls for cls in classes if cls and records.is_message(cls))
    return found if len(found) == len(classes) else ()


def hints(owner: Any) -> dict[str, Any]:
    """A class's or function's annotations. A name imported only for type checking spoils no other."""
    try:
        return typing.get_type_hints(owner, localns=_local_names(owner), include_extras=True)
    except Exception:
        found = {}
        for holder in reversed(owner.__mro__) if isinstance(owner, type) else [owner]:
            scope = getattr(sys.modules.get(holder.__module__), "__dict__", {})
            for name, written in annotations_of(holder).items():
                alone = types.SimpleNamespace(__annotations__={name: written})
                try:
                    found.update(typing.get_type_hints(alone, scope, include_extras=True))
                except Exception:
                    found[name] = Any
        return found


def _local_names(owner: Any) -> dict[str, Any] | None:
    return {owner.__name__: owner} if isinstance(owner, type) and "<locals>" in owner.__qualname__ else None


def fields_of(cls: Any) -> dict[str, Field] | None:
    """The declared fields of a TypedDict, model, dataclass, named tuple or registered class."""
    if is_typed_dict(cls):
        return {name: Field(hint, _is_required(cls, name, hint)) for name, hint in hints(cls).items()}
    if records.is_model(cls):
        return {name: _model_field(field) for name, field in cls.model_fields.items()}
    if dataclasses.is_dataclass(cls):
        found = hints(cls)
        return {field.name: _dataclass_field(field, found) for field in dataclasses.fields(cls)}
    if records.is_named_tuple(cls):
        found, defaults = hints(cls), cls._field_defaults
        return {
            name: Field(found.get(name, Any), name not in defaults, defaults.get(name, NO_DEFAULT))
            for name in cls._fields
        }
    if cls in names.registered.values():
        declared = hints(cls) or hints(cls.__init__)
        return {
            name: Field(hint, False)
            for name, hint in declared.items()
            if name != "return" and get_origin(hint) is not typing.ClassVar
        }
    return None


def _is_required(cls: Any, name: str, hint: Any) -> bool:
    # `__required_keys__` is wrong for annotations written as strings.
    while get_origin(hint) is Annotated:
        hint = get_args(hint)[0]
    qualifier = getattr(get_origin(hint), "_name", None)
    return qualifier == "Required" or (qualifier != "NotRequired" and name in cls.__required_keys__)


def _model_field(field: Any) -> Field:
    annotation = Annotated[(field.annotation, *field.metadata)] if field.metadata else field.annotation
    default = NO_DEFAULT if field.is_required() or field.default_factory else field.default
    return Field(annotation, field.is_required(), default, field.description)


def _dataclass_field(field: dataclasses.Field[Any], found: dict[str, Any]) -> Field:
    default = NO_DEFAULT if field.default is dataclasses.MISSING else field.default
    required = field.init and default is NO_DEFAULT and field.default_factory is dataclasses.MISSING
    return Field(found.get(field.name, Any), required, default)


def constraints(notes: list[Any]) -> list[Any]:
    """The limits among an annotation's notes, such as `Gt(0)`; not reducers or validators."""
    found = []
    for note in notes:
        kind = type(note)
        if kind.__name__ == "FieldInfo":
            found += constraints(note.metadata)
        elif kind.__module__ == "annotated_types" or kind.__name__ in (
            "StringConstraints",
            "_PydanticGeneralMetadata",
        ):
            found.append(note)
    return found
