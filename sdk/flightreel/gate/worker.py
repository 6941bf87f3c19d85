"""A process that imports the application once, at the base or as it is today, and replays runs on it."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections import defaultdict
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from types import FunctionType

from flightreel.bootstrap import prepare_replay_process
from flightreel.core import heap, settings
from flightreel.core.code_origin import is_library
from flightreel.core.errors import AppError
from flightreel.engine.app import load_app
from flightreel.gate import relocation
from flightreel.gate.checks import PythonChecks
from flightreel.gate.judging import Replayer, recording_in
from flightreel.gate.messages import Fault, ImportAgain, Inventory, Result, Setup, Task, ToolHashes
from flightreel.runner import sources
from flightreel.runner.child import die_with_parent
from flightreel.values.fingerprint import code_hash


def main(gate: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the gate's to handle
    threading.Thread(target=die_with_parent, name="flightreel-parent", daemon=True).start()
    multiprocessing.set_start_method(None, force=True)  # the application gets its usual default
    os.dup2(2, 1)  # what the application prints is no part of the report
    try:
        _serve(gate, gate.recv())
    except (EOFError, ConnectionError):
        pass  # the gate has what it needs
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)  # the application's threads and exit handlers must not keep it alive


def _serve(gate: Connection, setup: Setup) -> None:
    if setup.checkout:
        spec = relocation.enter(setup.checkout, setup.app)
    else:
        spec = setup.app
        relocation.write_no_bytecode()
    sources.distrust_old_bytecode()
    prepare_replay_process()
    with sources.files_read() as files:
        try:
            replayer, inventory = _load(setup, spec)
        except AppError as error:
            return gate.send(Inventory(error=str(error)))
        inventory.files = set(files)
        answer: object = inventory
        while True:
            with suppress(Exception):
                sys.stdout.flush()
            gate.send(answer)
            files.clear()
            asked = gate.recv()
            if isinstance(asked, ToolHashes):  # these are asked for before the first replay
                answer = _hashes(asked.names)
                continue
            heap.settle()
            answer = _replayed(replayer, setup, asked)
            if isinstance(answer, Result):
                answer.files = set(files)


def _replayed(replayer: Replayer, setup: Setup, task: Task) -> object:
    try:
        if replayer.needs_its_own_import(task):
            return ImportAgain()
        return replayer.on_base(task) if setup.checkout else replayer.today(task)
    except Exception as error:  # one bad recording must not stop the gate, nor be blamed on the change
        traceback.print_exc()
        return Fault(f"It could not be judged ({type(error).__name__}).")


def _load(setup: Setup, spec: str) -> tuple[Replayer, Inventory]:
    first = partial(recording_in, setup.first) if setup.first else None
    app = load_app(spec, setup.request.allow, first)
    relocation.require_used(setup.app)
    inventory = Inventory(None, app.describe(), bool(app.factories), settings.current().named_service)
    return Replayer(setup, app, PythonChecks(setup.checks) if setup.checks else None), inventory


def _hashes(names: frozenset[str]) -> dict[str, list[str]]:
    """Frameworks keep tools in their own ways, but nearly always under the function's name."""
    found: dict[str, set[str]] = defaultdict(set)
    for each in gc.get_objects():
        if (
            type(each) is FunctionType
            and each.__name__ in names
            and not is_library(each.__code__.co_filename)
        ):
            found[each.__name__].add(code_hash(each))
    return {name: sorted(hashes) for name, hashes in found.items()}
