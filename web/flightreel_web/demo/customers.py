"""What the demo's customers say, and when. The same week comes out every time."""

import random
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

WRONG_ADDRESS_THREAD = "lunch-at-work"

_DAYS = 7
_DISHES = ("pad thai", "vegetable curry", "dumplings")
_ORDERS = ("One {} please, {}", "I would like {}, {}", "{} for two, {}")
_NOTES = {
    "deliver to home": 9,
    "deliver to the office": 8,
    "deliver to the office, nobody is home": 2,
    "deliver to Pier 9": 2,
    "deliver to the library": 1,
}
_MEALS = (timedelta(hours=1), timedelta(hours=8))
"""How long before this time of day the dinners and the lunches were ordered."""


class Conversation(NamedTuple):
    ago: timedelta
    thread: str
    user: str
    turns: list[str]


def conversations() -> list[Conversation]:
    """Oldest first."""
    return sorted([*_regulars(random.Random(1)), *_just_now()], reverse=True)


def _regulars(chance: random.Random) -> Iterator[Conversation]:
    number = 0
    for day in range(_DAYS):
        for _ in range(chance.randint(7, 11)):
            number += 1
            ago = timedelta(days=day, hours=chance.triangular(0, 5)) + chance.choice(_MEALS)
            yield Conversation(ago, f"order-{number}", f"customer-{chance.randint(1, 18)}", _turns(chance))


def _turns(chance: random.Random) -> list[str]:
    dish = chance.choices([*_DISHES, "mango sticky rice"], [6, 6, 6, 1])[0]
    note = chance.choices(list(_NOTES), list(_NOTES.values()))[0]
    turns = [chance.choice(_ORDERS).format(dish, note)]
    if chance.random() < 0.25:
        turns.insert(0, "What is on the menu today?")
    if chance.random() < 0.2:
        turns.append("Thanks! When will it arrive?")
    if chance.random() < 0.15:
        turns.append("Here is our whole team's list: " + "one of everything, " * 120)
    return turns


def _just_now() -> Iterator[Conversation]:
    latest = {
        "dinner-plans": [
            "What is on the menu tonight?",
            "One vegetable curry please, deliver to home",
            "Thanks! When will it arrive?",
        ],
        "午餐": ["我想点一份宫保鸡丁，请送到公司 🍜"],
        "picnic": ["Dumplings please, deliver to Pier 9"],
        WRONG_ADDRESS_THREAD: ["One pad thai please, deliver to the office, not home"],
    }
    for at, (thread, turns) in enumerate(latest.items()):
        yield Conversation(timedelta(minutes=32 - 10 * at), thread, f"customer-{at + 1}", turns)
