"""Types that are written field by field, and restored without running their constructors."""

import collections
import contextlib
import dataclasses
import types
from collections.abc import Callable
from typing import Any, NamedTuple

from flightreel.values import names
from flightreel.values.markers import EXTRA, PRIVATE, UNSET, VALUE

Fields = dict[str, Any]
_ABSENT: Any = object()


class Layout(NamedTuple):
    read: Callable[[Any], Fields]
    build: Callable[[Fields], Any]
    """Raises MissingField for a field that is absent and has no default."""


class MissingField(Exception):
    pass


def is_model(cls: type) -> bool:
    return hasattr(cls, "__pydantic_fields_set__") and hasattr(cls, "model_fields")


def is_message(cls: type) -> bool:
    return any(
        base.__name__ == "BaseMessage" and base.__module__.startswith("langchain_core.")
        for base in cls.__mro__
    )


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def layout_for(cls: type) -> Layout | None:
    """None for a class whose instances are live objects rather than data."""
    if is_model(cls):
        return Layout(
            _message_reader(cls) if is_message(cls) else _model_reader(cls), lambda f: _model(cls, f)
        )
    if issubclass(cls, BaseException):
        return _exception_layout(cls)
    if is_named_tuple(cls):
        return _named_tuple_layout(cls)
    for base in (collections.OrderedDict, dict, list, tuple, set, frozenset):
        if issubclass(cls, base):
            return _collection_layout(cls, base)
    slots = _slots(cls)
    # Public slots and nothing else, as in LangGraph's `Send`, declare a record as a dataclass does.
    declared = (
        slots
        and all("__slots__" in vars(base) for base in cls.__mro__[:-1])
        and not any(slot.startswith("_") for slot in slots)
    )
    known = cls is types.SimpleNamespace or cls in names.registered.values()
    if known or declared or dataclasses.is_dataclass(cls) or hasattr(cls, "__attrs_attrs__"):
        return Layout(lambda value: _attributes(value, slots), lambda fields: instance(cls, fields))
    return None


def _slots(cls: type) -> list[str]:
    return [
        name
        for base in reversed(cls.__mro__)
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    ]


def _attributes(value: object, slots: list[str]) -> Fields:
    fields = {slot: item for slot in slots if (item := getattr(value, slot, _ABSENT)) is not _ABSENT}
    fields.update(getattr(value, "__dict__", ()))
    fields.pop("__orig_class__", None)
    return fields


def set_attributes(value: object, fields: Fields) -> None:
    """Bypasses properties and `__setattr__`. A field that the class has since lost is dropped."""
    for name, item in fields.items():
        if name.startswith("$") or (name.startswith("__") and name != "__notes__"):
            continue
        slot = getattr(type(value), name, None)
        if isinstance(slot, types.MemberDescriptorType):
            with contextlib.suppress(AttributeError):  # read-only, and set by `__new__`
                slot.__set__(value, item)
        elif hasattr(value, "__dict__"):
            vars(value)[name] = item


def instance(cls: type, fields: Fields) -> Any:
    value: Any = cls() if cls is types.SimpleNamespace else object.__new__(cls)
    for field in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
        if field.name in fields:
            continue
        if field.default is not dataclasses.MISSING:
            fields[field.name] = field.default
        elif field.default_factory is not dataclasses.MISSING:
            fields[field.name] = field.default_factory()
        elif field.init:
            raise MissingField(field.name)
    for attribute in getattr(cls, "__attrs_attrs__", ()):
        if attribute.name not in fields and attribute.init:
            default = attribute.default
            if type(default).__name__ == "_Nothing":
                raise MissingField(attribute.name)
            fields[attribute.name] = default.factory() if hasattr(default, "factory") else default
    if cls.__module__ == "langgraph.types":
        fields = dict.fromkeys(_slots(cls)) | fields  # `Send` gains optional slots between versions
    set_attributes(value, fields)
    return value


def _model_reader(cls: Any) -> Callable[[Any], Fields]:
    declared = tuple(cls.model_fields)

    def read(model: Any) -> Fields:
        stored, given = model.__dict__, model.__pydantic_fields_set__
        fields = {name: stored[name] for name in declared if name in stored}
        if unset := [name for name in fields if name not in given]:
            fields[UNSET] = unset
        return _with_extras(model, fields)

    return read


def empty_kinds(cls: Any) -> tuple[tuple[str, type | None], ...]:
    """A message's fields, each with the type of its empty default, at which it is left out."""
    optional = {
        name
        for name, field in cls.model_fields.items()
        if name != "content"
        and (field.default is None or field.default in ([], {}) or field.default_factory in (list, dict))
    }
    empty = {name: type(cls.model_fields[name].get_default(call_default_factory=True)) for name in optional}
    return tuple((name, empty.get(name)) for name in cls.model_fields)


def _message_reader(cls: Any) -> Callable[[Any], Fields]:
    kinds = empty_kinds(cls)

    def read(message: Any) -> Fields:
        stored = message.__dict__
        fields = {name: item for name, kind in kinds if type(item := stored[name]) is not kind or item}
        return (
            _with_extras(message, fields)
            if message.__pydantic_extra__ or message.__pydantic_private__
            else fields
        )

    return read


def _with_extras(model: Any, fields: Fields) -> Fields:
    if extra := getattr(model, "__pydantic_extra__", None):
        if all(isinstance(name, str) and name.isidentifier() for name in extra):
            fields.update(extra)
        else:
            fields[EXTRA] = extra
    if private := getattr(model, "__pydantic_private__", None):
        declared = type(model).__private_attributes__
        # A class or function that is still the default cannot be written, and need not be.
        fields[PRIVATE] = {
            name: item
            for name, item in private.items()
            if not (callable(item) and name in declared and item is declared[name].default)
        }
    return fields


def _model(cls: Any, fields: Fields) -> Any:
    stored: Fields = {}
    given = set()
    unset = fields.get(UNSET, ())
    for name, field in cls.model_fields.items():
        if name in fields:
            stored[name] = fields[name]
            if name not in unset or _was_edited(field, fields[name]):
                given.add(name)
        elif field.is_required():
            raise MissingField(name)
        else:
            stored[name] = field.get_default(call_default_factory=True, validated_data=stored)
    extra = None
    if cls.model_config.get("extra") == "allow":
        extra = {
            name: item for name, item in fields.items() if name not in stored and not name.startswith("$")
        }
        extra.update(fields.get(EXTRA, ()))
        given.update(extra)
    private = dict(fields.get(PRIVATE, ()))
    for name, attribute in cls.__private_attributes__.items():
        if name not in private and attribute.default_factory:
            private[name] = attribute.default_factory()
        elif name not in private and type(attribute.default).__name__ != "PydanticUndefinedType":
            private[name] = attribute.get_default()
    model = object.__new__(cls)
    object.__setattr__(model, "__dict__", stored)
    object.__setattr__(model, "__pydantic_fields_set__", given)
    if not cls.__pydantic_root_model__:
        object.__setattr__(model, "__pydantic_extra__", extra)
    if cls.__private_attributes__ or not cls.__pydantic_root_model__:
        object.__setattr__(model, "__pydantic_private__", private if cls.__private_attributes__ else None)
    if manager := getattr(cls, "_sa_class_manager", None):
        manager.setup_instance(model)  # a SQLModel row reads its fields through SQLAlchemy
    return model


def _was_edited(field: Any, value: object) -> bool:
    """Whether a field that was recorded as unset no longer holds its default."""
    if field.default_factory in (list, dict, set):
        return isinstance(value, list | dict | set) and bool(value)
    simple = str | int | float | None
    if field.default_factory is None and isinstance(field.default, simple):
        return not (isinstance(value, simple) and value == field.default)
    return False


def _named_tuple_layout(cls: Any) -> Layout:
    def build(fields: Fields) -> Any:
        fields = cls._field_defaults | fields
        for name in cls._fields:
            if name not in fields:
                raise MissingField(name)
        return tuple.__new__(cls, [fields[name] for name in cls._fields])

    return Layout(lambda value: dict(zip(cls._fields, value, strict=True)), build)


def _collection_layout(cls: type, base: Any) -> Layout:
    slots = _slots(cls)

    def read(value: Any) -> Fields:
        items = dict(base.items(value)) if issubclass(base, dict) else list(base.__iter__(value))
        return {VALUE: items, **_attributes(value, slots)}

    def build(fields: Fields) -> Any:
        if base in (tuple, frozenset):
            value = base.__new__(cls, fields[VALUE])
        else:
            value = base.__new__(cls)
            base.__init__(value, fields[VALUE])
        set_attributes(value, fields)
        return value

    return Layout(read, build)


def _exception_layout(cls: type[BaseException]) -> Layout:
    """Goes through the built-in base, whatever arguments the class's own constructor wants."""
    base: Any = next(each for each in cls.__mro__ if each.__module__ == "builtins")
    slots = _slots(cls)
    native = [
        name for name in ("errno", "strerror", "filename", "filename2", "name", "path") if hasattr(base, name)
    ]

    def read(error: BaseException) -> Fields:
        grouped = isinstance(error, BaseExceptionGroup)
        fields = {"args": [error.message, list(error.exceptions)] if grouped else list(error.args)}  # type: ignore[attr-defined]
        fields.update({name: item for name in native if (item := getattr(error, name, None)) is not None})
        return fields | _attributes(error, slots)

    def build(fields: Fields) -> BaseException:
        arguments = fields.pop("args", [])
        error: BaseException = base.__new__(cls, *arguments)
        base.__init__(error, *arguments)
        set_attributes(error, fields)
        return error

    return Layout(read, build)
