"""With `debug=True`: announces the application's graphs, and keeps a runner beside it.

Run as a module, it is that runner.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from types import FrameType, ModuleType
from typing import TYPE_CHECKING

from flightreel.client import ApiError, Client
from flightreel.core import code_origin, faults, settings
from flightreel.core.errors import AppError
from flightreel.runner import scripts
from flightreel.schema.runner_api import Announcement
from flightreel.values import masking

if TYPE_CHECKING:
    from flightreel.integrations.replayers import Graph

_FIRST_LOOK_SECONDS = 0.25
_SLOWEST_LOOK_SECONDS = 5
_HINT = "Start one with `flightreel runner APP`."

_sidecar: "_Sidecar | None" = None


def start() -> None:
    """Called within `init()`."""
    global _sidecar
    if _sidecar is None:
        _sidecar = _Sidecar()
        threading.Thread(target=_sidecar.watch, name="flightreel-graphs", daemon=True).start()
    caller = sys._getframe()
    while caller.f_back and caller.f_globals.get("__name__", "").partition(".")[0] == "flightreel":
        caller = caller.f_back
    _sidecar.note_init(caller)


class _Sidecar:
    def __init__(self) -> None:
        self._announced: set[tuple[str, str]] = set()
        self._init_modules: list[str] = []
        self._served: tuple[list[str], list[str]] | None = None
        self._process: subprocess.Popen[bytes] | None = None

    def note_init(self, caller: FrameType) -> None:
        """The runner imports that module too, for its `redact`, `types`, `read_only` and the rest."""
        name, file = caller.f_globals.get("__name__"), caller.f_globals.get("__file__")
        if caller.f_code.co_name != "<module>" or not name or not file:
            return
        if name != "__main__" or scripts.runs_on_import(file, caller.f_lineno):
            self._init_modules.append(name)

    def watch(self) -> None:
        """Graphs may be defined at any time, so it keeps looking, less and less often."""
        pause = _FIRST_LOOK_SECONDS
        while True:
            time.sleep(pause)
            pause = min(pause * 1.5, _SLOWEST_LOOK_SECONDS)
            if not _importing_a_library():
                with faults.guard("looking for graphs"), suppress(ApiError):
                    self._look()

    def _look(self) -> None:
        from flightreel.integrations import replayers

        found = {
            (info.name, info.module): graph for graph in replayers.graphs() for info in [graph.describe()]
        }
        if found.keys() <= self._announced:
            return
        chosen = settings.current()
        infos = [graph.describe(schemas=True) for graph in found.values()]
        for info in infos:
            info.service = chosen.service
        self._keep_runner(list(found.values()))
        said = Announcement(name=socket.gethostname(), app="", code_version=chosen.code_version, graphs=infos)
        Client(chosen.endpoint, chosen.api_key).request(
            "POST", "/runner/graphs", said.model_dump(mode="json")
        )
        self._announced.update(found)

    def _keep_runner(self, graphs: list["Graph"]) -> None:
        holders, script_names = _holders(graphs)
        modules = list(dict.fromkeys(holders + self._init_modules))
        if not holders:
            faults.warn_once(f"debug=True starts no runner, since no module holds a graph. {_HINT}")
        elif _has_own_masking() and not self._init_modules:
            faults.warn_once(
                f"debug=True starts no runner, since an import would not apply `redact`. {_HINT}"
            )
        elif (modules, script_names) != self._served:
            self._served = modules, script_names
            self._launch(modules, script_names)

    def _launch(self, modules: list[str], script_names: list[str]) -> None:
        script = None
        if "__main__" in modules:
            path = os.path.realpath(sys.modules["__main__"].__file__ or "")
            script = scripts.Script(path, script_names, calls_init="__main__" in self._init_modules)
        apps = [script.path if script and name == "__main__" else name for name in modules]
        if self._process:
            self._process.terminate()
            self._process.wait()
        chosen = settings.current()
        environment = os.environ | {
            "FLIGHTREEL_ENDPOINT": chosen.endpoint,
            "FLIGHTREEL_API_KEY": chosen.api_key or "",
            "FLIGHTREEL_SERVICE": chosen.service,
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        }
        command = [sys.executable, "-m", __name__, json.dumps([apps, script])]
        # Nothing is written to the pipe. It closes when the application ends, however it ends.
        self._process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=sys.__stderr__
        )


def _holders(graphs: list["Graph"]) -> tuple[list[str], list[str]]:
    """The project's modules that hold these graphs in a global, and the main script's names for them."""
    unheld = {id(graph.source) for graph in graphs}
    holders = []
    modules = [(name, module) for name, module in list(sys.modules.items()) if _is_own(name, module)]
    for name, module in sorted(modules, key=lambda item: item[0] == "__main__"):
        held = {key: id(value) for key, value in list(vars(module).items()) if id(value) in unheld}
        if held:
            holders.append(name)
            unheld.difference_update(held.values())
    everywhere = {id(graph.source) for graph in graphs}
    script_names = [
        key for key, value in list(vars(sys.modules["__main__"]).items()) if id(value) in everywhere
    ]
    return holders, script_names


def _is_own(name: str, module: object) -> bool:
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return isinstance(file, str) and name != "__mp_main__" and not code_origin.is_library(file)


def _importing_a_library() -> bool:
    """Looking for graphs imports parts of their frameworks, which must not cross another import."""
    return any(
        getattr(vars(module).get("__spec__"), "_initializing", False) and not _is_own(name, module)
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType
    )


def _has_own_masking() -> bool:
    masker = masking.active
    return bool(masker.names or masker.patterns or masker.text_hooks or masker.field_hooks or masker.withheld)


def _serve(plan: str) -> None:
    from flightreel.runner.serving import serve_replays

    def end_with_application() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=end_with_application, daemon=True).start()
    apps, script = json.loads(plan)
    client = Client(settings.current().endpoint, settings.current().api_key)
    try:
        serve_replays(apps, client, script=script and scripts.Script(*script), say=lambda _: None)
    except (AppError, ApiError) as error:
        sys.exit(f"flightreel: debug=True could not start a runner. {error}")


if __name__ == "__main__":
    _serve(sys.argv[1])
