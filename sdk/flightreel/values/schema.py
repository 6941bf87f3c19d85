"""JSON Schema for an annotation: of its tagged form for editors, or of its plain form for models."""

import enum
import re
from typing import Annotated, Any, Literal, get_args, get_origin

from flightreel.values import annotations, codecs
from flightreel.values.annotations import NO_DEFAULT, Field, class_of, fields_of, unwrap
from flightreel.values.encoder import encode
from flightreel.values.markers import TYPE, VALUE
from flightreel.values.names import type_name
from flightreel.values.reading import lossy_paths, untagged
from flightreel.values.typed import MAPPINGS, SEQUENCES

Schema = dict[str, Any]
_PRIMITIVES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_MESSAGE_FIELDS = ("content", "tool_calls", "tool_call_id", "name")


def json_schema(annotation: Any, *, tagged: bool = True) -> Schema:
    """A type that JSON cannot describe gets a schema with no `type`, and its name in `x-python-type`."""
    builder = _Builder(tagged)
    schema = builder.schema(annotation)
    return {**schema, "$defs": builder.definitions} if builder.definitions else schema


class _Builder:
    def __init__(self, tagged: bool) -> None:
        self.tagged = tagged
        self.definitions: dict[str, Schema] = {}
        self.open: set[type] = set()
        self.recursive: set[type] = set()

    def schema(self, annotation: Any) -> Schema:
        bare, notes = unwrap(annotation)
        schema = self.bare(bare)
        if (limits := annotations.constraints(notes)) and (cls := class_of(bare)) in (str, int, float, list):
            schema = {**_pydantic_schema(Annotated[(cls, *limits)]), **schema}
        texts = (note if isinstance(note, str) else getattr(note, "description", None) for note in notes)
        description = next((text for text in texts if isinstance(text, str)), None)
        return {**schema, "description": description} if description else schema

    def bare(self, annotation: Any) -> Schema:
        cls, arguments = class_of(annotation), get_args(annotation)
        if classes := annotations.message_classes(annotation):
            return self.messages(classes)
        if annotations.is_union(annotation):
            return {"anyOf": [self.schema(option) for option in arguments]}
        if get_origin(annotation) is Literal:
            return _choices([self.written(choice) for choice in arguments])
        if cls is None:
            return {}
        if cls in _PRIMITIVES:
            return {"type": _PRIMITIVES[cls]}
        if cls in SEQUENCES:
            return self.sequence(cls, arguments)
        if cls in MAPPINGS:
            return {"type": "object", "additionalProperties": self.schema(arguments[1]) if arguments else {}}
        if issubclass(cls, enum.Enum):
            return self.wrapped(cls, type_name(cls), _choices([untagged(encode(member)) for member in cls]))
        if codec := codecs.registered.get(cls):
            return self.wrapped(
                cls, type_name(cls), self.schema(annotations.hints(codec.encode).get("return", Any))
            )
        if (fields := fields_of(cls)) is not None:
            return self.record(cls, fields)
        plain = _pydantic_schema(cls)
        tag = codecs.STANDARD_TAGS.get(cls) or (codecs.codec_for(cls) and type_name(cls))
        if tag == "timedelta" and self.tagged:
            units = {unit: {"type": "integer"} for unit in ("days", "seconds", "microseconds")}
            plain = {"type": "object", "properties": units}
        elif tag == "decimal" or (tag in ("datetime", "time") and self.tagged):
            plain = {"type": "string"}  # a zone's name may follow the time, which no `format` allows
        if not plain:
            return {"x-python-type": type_name(cls)}
        return self.wrapped(cls, tag, plain) if tag else plain

    def sequence(self, cls: type, arguments: tuple[Any, ...]) -> Schema:
        schema: Schema = {"type": "array", "items": self.schema(arguments[0]) if arguments else {}}
        if cls is tuple and arguments and arguments[-1] is not ...:
            count = len(arguments)
            items = [self.schema(argument) for argument in arguments]
            schema = {"type": "array", "prefixItems": items, "minItems": count, "maxItems": count}
        built = SEQUENCES[cls]
        return self.wrapped(built, built.__name__, schema) if built in (tuple, set, frozenset) else schema

    def record(self, cls: type, fields: dict[str, Field]) -> Schema:
        name = re.sub(r"\W+", "_", type_name(cls))
        if cls in self.open:
            self.recursive.add(cls)
            return {"$ref": f"#/$defs/{name}"}
        self.open.add(cls)
        properties = {key: self.field(field) for key, field in fields.items()}
        self.open.remove(cls)
        if not self.tagged and getattr(cls, "__pydantic_root_model__", False):
            schema = properties["root"]
        else:
            required = [key for key, field in fields.items() if field.required]
            schema = {"type": "object", "title": cls.__name__, "properties": properties, "required": required}
            if self.tagged and not annotations.is_typed_dict(cls):
                schema = _with_tag(schema, type_name(cls))
        if cls in self.recursive:
            self.definitions[name] = schema
        return schema

    def field(self, field: Field) -> Schema:
        schema = dict(self.schema(field.annotation))
        if field.description:
            schema["description"] = field.description
        if field.default is not NO_DEFAULT and not lossy_paths(encode(field.default)):
            schema["default"] = self.written(field.default)
        return schema

    def messages(self, classes: tuple[type, ...]) -> Schema:
        if not self.tagged:
            role = _choices(["user", "assistant", "system"])
            properties = {"role": role, "content": {"type": "string"}}
            return {
                "type": "object",
                "title": "Message",
                "properties": properties,
                "required": list(properties),
            }
        module = annotations.messages_module()
        if len(classes) > 1 or classes[0] is module.BaseMessage:
            classes = (module.HumanMessage, module.AIMessage, module.SystemMessage, module.ToolMessage)
        options = [self.message(cls) for cls in classes]
        return options[0] if len(options) == 1 else {"title": "Message", "anyOf": options}

    def message(self, cls: type) -> Schema:
        """Only the fields that people write; the others are allowed all the same."""
        fields = fields_of(cls) or {}
        shown = [*_MESSAGE_FIELDS, *(name for name, field in fields.items() if field.required)]
        return self.record(
            cls, {name: fields[name]._replace(default=NO_DEFAULT) for name in shown if name in fields}
        )

    def wrapped(self, cls: type, tag: str, inner: Schema) -> Schema:
        if not self.tagged:
            return inner
        return _with_tag(
            {"type": "object", "title": cls.__name__, "properties": {VALUE: inner}, "required": [VALUE]}, tag
        )

    def written(self, value: object) -> Any:
        return encode(value) if self.tagged else untagged(encode(value))


def _with_tag(schema: Schema, tag: str) -> Schema:
    properties = {TYPE: {"type": "string", "const": tag, "default": tag}, **schema["properties"]}
    return {**schema, "properties": properties, "required": [TYPE, *schema["required"]]}


def _choices(choices: list[Any]) -> Schema:
    kinds = {_PRIMITIVES.get(type(choice)) for choice in choices}
    return (
        {"type": kinds.pop(), "enum": choices} if len(kinds) == 1 and None not in kinds else {"enum": choices}
    )


def _pydantic_schema(annotation: Any) -> Schema:
    import pydantic

    try:
        return pydantic.TypeAdapter(annotation).json_schema()
    except pydantic.PydanticUserError:
        return {}
