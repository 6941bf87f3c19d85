"""Checks JSON that a person or a model wrote against an annotation, and builds the value."""

import collections
import collections.abc as abc
import dataclasses
import json as stdlib_json
from typing import Annotated, Any, get_args

from flightreel.core.spanformat import Json
from flightreel.values import annotations, codecs, names, records, set_order
from flightreel.values.annotations import Field, class_of, fields_of, unwrap
from flightreel.values.decoder import Decoder
from flightreel.values.diff import same
from flightreel.values.markers import LOSSY, MASK, TYPE, VALUE, InvalidValue, UnknownType, tag_of
from flightreel.values.paths import Parts, join

NOTHING: Any = object()
SEQUENCES: dict[type, type] = {
    **{cls: cls for cls in (list, tuple, set, frozenset, collections.deque)},
    **dict.fromkeys((abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable), list),
    **dict.fromkeys((abc.Set, abc.MutableSet), set),
}
MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)
_EXPECTED = {str: "text", int: "a whole number", float: "a number", bool: "true or false", type(None): "null"}


def decode_as(json: Json, annotation: Any, *, recorded: Json = NOTHING, partial: bool = True) -> Any:
    """The value of that type which `json` describes, with or without tags.

    Whatever is as in `recorded` is accepted unchecked: the application really had it. With `partial`,
    an outermost TypedDict may lack keys, as graph state does. Raises `InvalidValue`, naming the path.
    """
    try:
        return _Checker(partial).check(json, annotation, recorded, ())
    except RecursionError:
        raise InvalidValue("", "the value is nested too deeply") from None


class _Checker(Decoder):
    def __init__(self, partial: bool) -> None:
        super().__init__()
        self.partial = partial

    def check(self, json: Json, annotation: Any, recorded: Json, path: Parts) -> Any:
        if json == MASK or tag_of(json) in LOSSY or same(json, recorded):
            return self.value(json, path)
        bare, notes = unwrap(annotation)
        value = self.bare(json, bare, recorded, path)
        if value is not None and (limits := annotations.constraints(notes)):
            kind = type(value) if isinstance(value, str | int | float | list) else Any
            _validated(Annotated[(kind, *limits)], path, lambda adapter: adapter.validate_python(value))
        return value

    def bare(self, json: Json, annotation: Any, recorded: Json, path: Parts) -> Any:
        tag, cls = tag_of(json), class_of(annotation)
        if classes := annotations.message_classes(annotation):
            return self.message(json, classes, recorded, path)
        if annotations.is_union(annotation):
            return self.one_of(json, get_args(annotation), recorded, path)
        if annotation is Any:
            return self.anything(json, recorded, path)
        if cls in SEQUENCES and (isinstance(json, list) or tag in ("tuple", "set", "frozenset")):
            return self.sequence(json, annotation, recorded, path)
        if cls in MAPPINGS and isinstance(json, dict) and tag is None:
            key_type, item_type = get_args(annotation) or (Any, Any)
            return {
                self.key(key, key_type, path): self.check(
                    item, item_type, _member(recorded, key), (*path, key)
                )
                for key, item in json.items()
            }
        if cls and tag is None:
            if cls in codecs.registered:
                return self.value({TYPE: names.type_name(cls), VALUE: json}, path)
            if (fields := fields_of(cls)) is not None:
                return self.untagged_record(json, cls, fields, recorded, path)
            if cls in SEQUENCES or cls in MAPPINGS:
                raise _mismatch("a list" if cls in SEQUENCES else "an object", json, path)
        return self.leaf(json, annotation, recorded, path)

    def anything(self, json: Json, recorded: Json, path: Parts) -> Any:
        """With no annotation to go by, a tagged record still has its own."""
        tag = tag_of(json)
        if isinstance(json, list):
            return self.sequence(json, list, recorded, path)
        if isinstance(json, dict) and TYPE not in json:
            return self.bare(json, dict, recorded, path)
        cls = self.find(tag) if tag and tag not in codecs.STANDARD and VALUE not in json else None
        fields = fields_of(cls) if cls else None
        if cls is None or fields is None:
            return self.value(json, path)
        return self.build(json, self.members(json, cls, fields, recorded, path), path)

    def leaf(self, json: Json, annotation: Any, recorded: Json, path: Parts) -> Any:
        cls = class_of(annotation)
        if tag_of(json):
            value = self.anything(json, recorded, path)
            if cls is None:  # a Literal, say
                return _validated(annotation, path, lambda adapter: adapter.validate_python(value))
            if not _is_instance(value, cls):
                raise _mismatch(_EXPECTED.get(cls, cls.__name__), json, path)
            return value
        if cls in _EXPECTED:
            if cls is float and type(json) is int:
                return float(json)
            if cls is int and isinstance(json, float) and json.is_integer():
                return int(json)
            if type(json) is not cls:
                raise _mismatch(_EXPECTED[cls], json, path)
            return json
        if cls and cls.__module__ == "numpy":
            raise _mismatch("a tagged array", json, path)
        # As JSON, so that a date may be text while a number may not.
        return _validated(
            annotation, path, lambda adapter: adapter.validate_json(stdlib_json.dumps(json), strict=True)
        )

    def key(self, key: str, annotation: Any, path: Parts) -> Any:
        bare = unwrap(annotation)[0]
        if bare in (Any, str):
            return key
        return _validated(bare, (*path, key), lambda adapter: adapter.validate_python(key))

    def one_of(self, json: Json, options: tuple[Any, ...], recorded: Json, path: Parts) -> Any:
        errors = []
        # A value that already is one of the options stays what it is.
        for option in sorted(
            options, key=lambda option: tag_of(json) is not None or unwrap(option)[0] is not type(json)
        ):
            try:
                return self.check(json, option, recorded, path)
            except UnknownType:
                raise
            except InvalidValue as error:
                errors.append(error)
        deepest = max(errors, key=lambda error: len(error.path))
        if deepest.path != join(path) or not all(error.reason.startswith("expected ") for error in errors):
            raise deepest
        wanted = (error.reason.removeprefix("expected ").partition(", not ")[0] for error in errors)
        raise _mismatch(" or ".join(dict.fromkeys(wanted)), json, path)

    def sequence(self, json: Json, annotation: Any, recorded: Json, path: Parts) -> Any:
        tag, cls = tag_of(json), class_of(annotation) or list
        items, arguments = json.get(VALUE) if tag else json, get_args(annotation)
        if not isinstance(items, list):
            raise _mismatch("a list", items, path)
        kinds = [arguments[0] if arguments else Any] * len(items)
        if cls is tuple and arguments and arguments[-1] is not ...:
            if len(arguments) != len(items):
                raise InvalidValue(join(path), f"expected {len(arguments)} items, not {len(items)}")
            kinds = list(arguments)
        values = [
            self.check(item, kind, _member(recorded, index), (*path, index))
            for index, (item, kind) in enumerate(zip(items, kinds, strict=True))
        ]
        try:
            return set_order.restored(codecs.STANDARD[tag].cls if tag else SEQUENCES[cls], values)
        except TypeError as error:
            raise InvalidValue(join(path), str(error)) from None

    def members(
        self, json: Json, cls: type, fields: dict[str, Field], recorded: Json, path: Parts
    ) -> dict[str, Any]:
        config = getattr(cls, "model_config", {})
        is_open = config.get("extra") == "allow" or (cls in names.registered.values() and not config)
        found = {}
        for key, item in json.items():
            before = _member(recorded, key)
            if key in fields:
                found[key] = self.check(item, fields[key].annotation, before, (*path, key))
            elif is_open or before is not NOTHING or (TYPE in json and key.startswith("$")):
                found[key] = self.value(item, (*path, key))
            else:
                raise InvalidValue(
                    join((*path, key)), f"is not a field of {cls.__name__} ({', '.join(fields)})"
                )
        found.pop(TYPE, None)
        return found

    def untagged_record(
        self, json: Json, cls: Any, fields: dict[str, Field], recorded: Json, path: Parts
    ) -> Any:
        if records.is_model(cls):
            return self.model(json, cls, fields, recorded, path)
        if isinstance(json, list) and records.is_named_tuple(cls) and len(json) <= len(fields):
            json = dict(zip(fields, json, strict=False))
        if not isinstance(json, dict):
            raise _mismatch(f"an object ({cls.__name__})", json, path)
        members = self.members(json, cls, fields, recorded, path)
        is_dict = annotations.is_typed_dict(cls)
        for name, field in fields.items():
            never_had_it = isinstance(recorded, dict) and name not in recorded
            excused = is_dict and (never_had_it or (self.partial and not path))
            if field.required and name not in members and not excused:
                raise InvalidValue(join((*path, name)), "is required")
        if is_dict:
            return members
        if not dataclasses.is_dataclass(cls) or not all(
            f.init or f.name not in members for f in dataclasses.fields(cls)
        ):
            return self.build({TYPE: names.type_name(cls)}, members, path)
        try:
            return cls(**members)  # type: ignore[operator]
        except Exception as error:
            raise InvalidValue(join(path), f"is not a valid {cls.__name__}: {error}") from None  # type: ignore[union-attr]

    def model(self, json: Json, cls: Any, fields: dict[str, Field], recorded: Json, path: Parts) -> Any:
        """A new model, so its validators run."""
        if cls.__pydantic_root_model__:
            data = self.check(json, fields["root"].annotation, NOTHING, path)
        elif not isinstance(json, dict):
            raise _mismatch(f"an object ({cls.__name__})", json, path)
        else:
            aliases = {field.alias: name for name, field in cls.model_fields.items() if field.alias}
            named = {key if key in fields else aliases.get(key, key): item for key, item in json.items()}
            try:
                data = self.members(named, cls, fields, recorded, path)
            except InvalidValue:
                if not _converts_input(cls):
                    raise
                data = self.value(json, path)
        return _validated(cls, path, lambda adapter: adapter.validate_python(data, by_name=True))

    def message(self, json: Json, classes: tuple[type, ...], recorded: Json, path: Parts) -> Any:
        """Also takes what LangChain does: text, `[role, text]` and `{"role": ..., "content": ...}`."""
        value = self.anything(json, recorded, path)
        if not records.is_message(type(value)):
            try:
                if len(classes) == 1 and isinstance(value, dict) and not {"role", "type"} & value.keys():
                    value = {"type": classes[0].model_fields["type"].default, **value}  # type: ignore[attr-defined]
                value = annotations.messages_module().convert_to_messages([value])[0]
            except Exception:
                raise _mismatch(
                    'a message, such as {"role": "user", "content": "Hello"}', json, path
                ) from None
        if len(classes) == 1 and not isinstance(value, classes):
            raise InvalidValue(join(path), f"expected {classes[0].__name__}, not {type(value).__name__}")
        return value


def _member(recorded: Json, key: str | int) -> Json:
    if isinstance(key, int):
        items = recorded.get(VALUE) if tag_of(recorded) else recorded
        return items[key] if isinstance(items, list) and key < len(items) else NOTHING
    return recorded.get(key, NOTHING) if isinstance(recorded, dict) else NOTHING


def _is_instance(value: object, cls: Any) -> bool:
    if annotations.is_typed_dict(cls):
        return isinstance(value, dict)
    if getattr(cls, "_is_protocol", False):
        return True
    generic = getattr(cls, "__pydantic_generic_metadata__", {}).get("origin")
    return isinstance(value, int | float if cls is float else generic or cls)


def _converts_input(cls: Any) -> bool:
    """Whether a validator of the model may accept what its annotations do not."""
    declared = cls.__pydantic_decorators__
    modes = [
        each.info.mode for each in (*declared.field_validators.values(), *declared.model_validators.values())
    ]
    notes = [type(note).__name__ for field in cls.model_fields.values() for note in field.metadata]
    return any(mode != "after" for mode in modes) or not {
        "BeforeValidator",
        "WrapValidator",
        "PlainValidator",
    }.isdisjoint(notes)


def _validated(annotation: Any, path: Parts, use: abc.Callable[[Any], Any]) -> Any:
    import pydantic

    try:
        return use(pydantic.TypeAdapter(annotation))
    except pydantic.ValidationError as invalid:
        error = invalid.errors()[0]
        reason = (
            "is required"
            if error["type"] == "missing"
            else error["msg"].replace("Input should be", "expected")
        )
        raise InvalidValue(join((*path, *error["loc"])), reason) from None
    except (pydantic.PydanticUserError, NotImplementedError):
        name = getattr(annotation, "__name__", annotation)
        raise InvalidValue(
            join(path), f"JSON cannot describe a {name}. Register it with init(types=[...])."
        ) from None


def _mismatch(expected: str, json: Json, path: Parts) -> InvalidValue:
    kind = "a list" if isinstance(json, list) else "an object" if isinstance(json, dict) else None
    found = tag_of(json) or kind or stdlib_json.dumps(json, ensure_ascii=False)[:60]
    return InvalidValue(join(path), f"expected {expected}, not {found}")
