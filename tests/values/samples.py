import enum
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any, Generic, NamedTuple, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, field_validator

from flightreel import values

T = TypeVar("T")


def restored(value):
    return values.decode(orjson.loads(values.dumps(value)))


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"
    BOXED = (30, 20)


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Item(BaseModel):
    name: str
    quantity: int = Field(1, gt=0, description="How many")
    price: Decimal = Decimal(0)
    size: Size = Size.SMALL


class Basket(BaseModel):
    items: list[Item] = []
    due: datetime | None = None


class Doubling(BaseModel):
    model_config = ConfigDict(extra="allow")
    amount: int
    _note: str = PrivateAttr("none")

    @field_validator("amount")
    @classmethod
    def double(cls, amount):
        return amount * 2


class Box(BaseModel, Generic[T]):
    content: T


@dataclass(frozen=True, slots=True)
class Point:
    x: int
    y: int = 0


@dataclass
class Tree:
    label: Any
    children: "list[Tree]" = field(default_factory=list)


class Pair(NamedTuple):
    left: Any
    right: Any = None
