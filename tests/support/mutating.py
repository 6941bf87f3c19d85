"""Seeded damage to real data, which reaches deeper into a parser than random data does."""

import copy
import os

ROUNDS = int(os.environ.get("FLIGHTREEL_TEST_ROUNDS", "1"))
"""How many times as many cases the fuzzing tests try."""

_ODD = [None, True, 0, -1, 2**63, 1.5, "", "a", "0", "{", "[]", "null", [], [[]], [1], [[1, 2]], {}, {"a": 1}]


def places(tree):
    """Each container in it, with each of its keys."""
    for key in list(tree) if isinstance(tree, dict) else range(len(tree) if isinstance(tree, list) else 0):
        yield tree, key
        yield from places(tree[key])


def mutated(tree, chance, replace=lambda _: None):
    """A copy, in which a part is dropped, odd, taken from elsewhere in it, or whatever `replace` gives."""
    holder = [copy.deepcopy(tree)]
    for _ in range(chance.randint(1, 2)):
        (parent, key), (other, other_key) = chance.choices(list(places(holder)), k=2)
        if chance.random() < 0.2 and parent is not holder:
            del parent[key]
        else:
            parent[key] = replace(parent[key]) or copy.deepcopy(
                chance.choice([other[other_key], chance.choice(_ODD)])
            )
    return holder[0]


def damaged(data, chance):
    """Bytes with one changed, with a stretch of zeros, or without a stretch."""
    at, size = chance.randrange(len(data)), chance.randint(1, 40)
    return data[:at] + chance.choice(
        [chance.randbytes(1) + data[at + 1 :], bytes(size) + data[at + size :], data[at + size :]]
    )
