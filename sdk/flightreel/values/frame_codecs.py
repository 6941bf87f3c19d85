"""The frames and series of pandas and polars. Cells stand under their column's name, which masks them."""

import sys
from typing import Any

from flightreel.values.database_codecs import Conversions

LIBRARIES = frozenset({"pandas", "polars"})
MAX_CELLS = 50_000
"""A frame can change unseen, so each step that carries it encodes it again."""

_POLARS_PARAMETERS = ("time_unit", "time_zone", "precision", "scale", "inner")


def conversions(cls: Any) -> Conversions | None:
    library = cls.__module__.partition(".")[0]
    module = sys.modules[library]
    return _pandas(cls, module) if library == "pandas" else _polars(cls, module)


def _check_size(rows: int, names: list[Any]) -> None:
    if rows * max(len(names), 1) > MAX_CELLS:
        raise OverflowError
    if len(set(names)) < len(names):
        raise TypeError("two columns have one name")


def _pandas(cls: Any, pd: Any) -> Conversions | None:
    def dtype_of(column: Any) -> Any:
        dtype = column.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            return {"categories": dtype.categories.tolist(), "ordered": dtype.ordered}
        return str(dtype)

    def cells(column: Any) -> list[Any]:
        items = column.tolist()
        if str(column.dtype) == "object":
            return list(items)
        shown = map(str, items) if column.dtype.kind in "mM" else items
        return [None if absent else item for item, absent in zip(shown, column.isna().tolist(), strict=True)]

    def column(items: list[Any], dtype: Any) -> Any:
        return pd.Series(items, dtype=pd.CategoricalDtype(**dtype) if isinstance(dtype, dict) else dtype)

    def encode_index(index: Any) -> Any:
        if isinstance(index, pd.RangeIndex) and index.name is None:
            return range(index.start, index.stop, index.step)
        levels = map(index.get_level_values, range(index.nlevels))
        return [{"dtype": dtype_of(level), "data": {level.name: cells(level)}} for level in levels]

    def decode_index(parts: Any) -> Any:
        if isinstance(parts, range):
            return pd.RangeIndex.from_range(parts)
        levels = [
            pd.Index(made := column(items, level["dtype"]), dtype=made.dtype, name=name)
            for level in parts
            for name, items in level["data"].items()
        ]
        return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)

    def encode(value: Any) -> dict[str, Any]:
        _check_size(len(value), list(value.columns) if cls is pd.DataFrame else [value.name])
        columns = dict(value.items()) if cls is pd.DataFrame else {value.name: value}
        parts = {
            "data": {name: cells(each) for name, each in columns.items()},
            "dtypes": list(map(dtype_of, columns.values())),
            "index": encode_index(value.index),
        }
        return parts | {"columns": encode_index(value.columns)} if cls is pd.DataFrame else parts

    def decode(parts: dict[str, Any]) -> Any:
        index = decode_index(parts["index"])
        made = [column(*pair) for pair in zip(parts["data"].values(), parts["dtypes"], strict=True)]
        if cls is pd.Series:
            made[0].name = next(iter(parts["data"]))
            return made[0].set_axis(index)
        frame = pd.DataFrame(dict(enumerate(made)), index=range(len(index)))
        return frame.set_axis(index).set_axis(decode_index(parts["columns"]), axis=1)

    if cls in (type(pd.NA), type(pd.NaT)):
        return lambda _: None, lambda _: pd.NA if cls is type(pd.NA) else pd.NaT
    return (encode, decode) if cls in (pd.DataFrame, pd.Series) else None


def _polars(cls: Any, pl: Any) -> Conversions | None:
    def encode_dtype(dtype: Any) -> dict[str, Any]:
        parts = {name: getattr(dtype, name) for name in _POLARS_PARAMETERS if hasattr(dtype, name)}
        if "inner" in parts:
            parts["inner"] = encode_dtype(parts["inner"])
        if dtype == pl.Array:
            parts["shape"] = dtype.size
        elif dtype == pl.Enum:
            parts["categories"] = dtype.categories.to_list()
        elif dtype == pl.Struct:
            parts["fields"] = [[field.name, encode_dtype(field.dtype)] for field in dtype.fields]
        return {"kind": dtype.base_type().__name__, **parts}

    def decode_dtype(parts: dict[str, Any]) -> Any:
        kind = vars(pl)[parts.pop("kind")]
        if not issubclass(kind, pl.DataType):
            raise TypeError("not a type of column")
        if "inner" in parts:
            parts["inner"] = decode_dtype(parts["inner"])
        if "fields" in parts:
            parts["fields"] = {name: decode_dtype(each) for name, each in parts["fields"]}
        return kind(**parts)

    def encode(value: Any) -> dict[str, Any]:
        columns = value.get_columns() if cls is pl.DataFrame else [value]
        _check_size(len(value), [each.name for each in columns])
        return {
            "data": {each.name: each.to_list() for each in columns},
            "dtypes": [encode_dtype(each.dtype) for each in columns],
        }

    def decode(parts: dict[str, Any]) -> Any:
        pairs = zip(parts["data"].items(), parts["dtypes"], strict=True)
        made = [pl.Series(name, items, decode_dtype(dtype)) for (name, items), dtype in pairs]
        return pl.DataFrame(made) if cls is pl.DataFrame else made[0]

    return (encode, decode) if cls in (pl.DataFrame, pl.Series) else None
