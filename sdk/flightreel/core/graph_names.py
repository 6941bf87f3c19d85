"""A graph that was given no name goes by the variable or function that has it, as in `shop.teams:billing`."""

import re

UNNAMED = "LangGraph"
"""LangGraph's own name for such a graph. It keeps that inside another graph, and in runs of 0.1."""

_DERIVED = re.compile(r"[\w.-]+:[\w.]+")


def family(name: str) -> str:
    """What the names of one graph have in common, since a derived name changes with the code around it."""
    return UNNAMED if _DERIVED.fullmatch(name) else name
