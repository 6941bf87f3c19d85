"""Plays the demo's customers against `food_agent`, which the demo has copied into the current folder."""

import importlib
import logging
import sys

import flightreel

WRONG_ADDRESS_THREAD = "lunch-at-work"
CONVERSATIONS = {
    "dinner-plans": [
        "What is on the menu tonight?",
        "One vegetable curry please, deliver to home",
        "Thanks! When will it arrive?",
    ],
    "午餐": ["我想点一份宫保鸡丁，请送到公司 🍜"],
    "picnic": ["Dumplings please, deliver to Pier 9"],
    WRONG_ADDRESS_THREAD: ["One pad thai please, deliver to the office, not home"],
}


def main() -> None:
    graph = importlib.import_module("food_agent").graph
    # A failed run logs its URL, and one of these is meant to fail.
    logging.getLogger("flightreel").setLevel(logging.CRITICAL)
    for thread, turns in CONVERSATIONS.items():
        for turn in turns:
            try:
                graph.invoke({"messages": [("user", turn)]}, {"configurable": {"thread_id": thread}})
            except Exception as crash:
                print(f"  recorded a crash in {thread}: {type(crash).__name__}: {crash}")
    sys.exit(0 if flightreel.flush(timeout=60) else "The demo's runs did not reach the collector.")


if __name__ == "__main__":
    main()
