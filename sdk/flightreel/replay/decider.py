"""Who answers a replay's questions."""

from typing import Protocol

from flightreel.schema.replays import Decision, Question


class Decider(Protocol):
    def ask(self, question: Question) -> Decision:
        """Block until a person decides. Several threads may ask at once."""
