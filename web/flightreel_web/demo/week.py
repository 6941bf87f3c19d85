"""Records the demo's week: each conversation really runs, on the release of its day, and is backdated."""

import importlib.util
import logging
import sys
import tempfile
import uuid
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import flightreel
from flightreel.recording import clock
from flightreel_web.demo.customers import Conversation, conversations

AGENT = Path("food_agent.py")

_RELEASED = timedelta(days=3)
_EARLIER_VERSION, VERSION = "1.4.0", "1.5.0"
_EARLIER_CODE = {
    'KILOMETRES[state["address"]]': 'KILOMETRES.get(state["address"], 8)',
    '            update["address"] = address\n': '            update.setdefault("address", address)\n',
}
"""What the earlier release had in place of today's two bugs."""
_BETWEEN_TURNS = timedelta(seconds=40)
_AT_ONCE = 12


def main(whole_week: bool) -> None:
    # A failed run logs its URL, and some of these are meant to fail.
    logging.getLogger("flightreel").setLevel(logging.CRITICAL)
    week = [each for each in conversations() if whole_week or each.ago < timedelta(hours=1)]
    with tempfile.TemporaryDirectory() as folder:
        _play(_earlier_release(folder), _EARLIER_VERSION, [each for each in week if each.ago > _RELEASED])
    _play(AGENT, VERSION, [each for each in week if each.ago <= _RELEASED])
    sys.exit(0 if flightreel.flush(timeout=60) else "The demo's runs did not reach the collector.")


def _earlier_release(folder: str) -> Path:
    source = AGENT.read_text("utf-8")
    for today, then in _EARLIER_CODE.items():
        source = source.replace(today, then)
    file = Path(folder, AGENT)
    file.write_text(source, "utf-8")
    return file


def _play(file: Path, version: str, week: Iterable[Conversation]) -> None:
    flightreel.init(code_version=version)
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(partial(_converse, module.graph), week))


def _converse(graph: Any, conversation: Conversation) -> None:
    config = {"configurable": {"thread_id": conversation.thread, "user_id": conversation.user}}
    with suppress(Exception):  # it is recorded, and ends the conversation
        for at, turn in enumerate(conversation.turns):
            clock.backdated_ns.set(int((conversation.ago - at * _BETWEEN_TURNS).total_seconds() * 1e9))
            run_id = uuid.uuid4()
            state = graph.invoke({"messages": [("user", turn)]}, config | {"run_id": run_id})
            _give_opinion(run_id, turn, state)


def _give_opinion(run_id: uuid.UUID, turn: str, state: dict[str, Any]) -> None:
    """Customers who ordered to the office say whether it got there."""
    if "office" in turn:
        went_home = state.get("address") == sys.modules[AGENT.stem].SAVED_PLACES["home"]
        flightreel.feedback(run_id, "helpful", not went_home, "It went to my home." if went_home else None)


if __name__ == "__main__":
    main(whole_week="week" in sys.argv)
