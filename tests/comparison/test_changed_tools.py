"""However a tool's constant is written, a change of it is noticed. What merely differs by process is not."""

import subprocess
import sys

import pytest

from flightreel.values.fingerprint import code_differs, code_hash, source_part
from tests.plain.harness import record, replay

# ruff: noqa: E501
FORMS = {
    "class constant": "class Policy:\n    FEE = 20\ndef fee(): return Policy.FEE",
    "inherited constant": "class A:\n    FEE = 20\nclass B(A):\n    def get(self): return self.FEE\nfee = B().get",
    "pydantic default": "import pydantic\nclass S(pydantic.BaseModel):\n    n: int = 20\ns = S()\ndef fee(): return s.n",
    "dataclass default": "import dataclasses\n@dataclasses.dataclass\nclass S:\n    n: int = 20\ndef fee(): return S().n",
    "enum": "import enum\nclass Fee(enum.Enum):\n    LOW = 20\ndef fee(): return Fee.LOW.value",
    "assigned item": "FEES = {}\nFEES['a'] = 20\ndef fee(): return FEES['a']",
    "unpacking": "A, B = 1, 20\ndef fee(): return B",
    "branch": "if True:\n    FEE = 20\ndef fee(): return FEE",
    "set-up function": "F = {}\ndef fill(n): F.update(a=n)\nfill(20)\ndef fee(): return F['a']",
    "default": "FEE = 20\ndef fee(n=FEE): return n",
    "factory": "def make(n):\n    def fee(): return n\n    return fee\nfee = make(20)",
    "factory's object": "import types\ndef make(s): return lambda: s.n\nfee = make(types.SimpleNamespace(n=20))",
    "partial": "import functools\ndef get(n): return n\nfee = functools.partial(get, 20)",
    "instance": "class S:\n    def __init__(s, n): s.n = n\n    def get(s): return s.n\nfee = S(20).get",
    "decorator": "def plus(n): return lambda f: lambda: f() + n\n@plus(20)\ndef fee(): return 0",
    "table of functions": "def low(): return 20\nT = {}\nT['a'] = low\ndef fee(): return T['a']()",
    "another tool": "from langchain_core.tools import tool\n@tool(description='x')\ndef low(): return 20\ndef fee(): return low.func()",
    "decimal": "from decimal import Decimal\ndef make(n): return lambda: int(n)\nfee = make(Decimal(20))",
    "registry": "T = {}\ndef register(f): T[f.__name__] = f\n@register\ndef low(): return 20\ndef fee(): return T['low']()",
    "dispatch": "import functools\n@functools.singledispatch\ndef get(x): return 1\n@get.register\ndef _(x: int): return 20\ndef fee(): return get(1)",
    "subclass": "class A: pass\nclass B(A):\n    def rate(s): return 20\ndef fee(): return A.__subclasses__()[0]().rate()",
    "object set up elsewhere": "class S:\n    def rate(s): return 20\nT = {}\ndef fill(): T['a'] = S()\n[fill][0]()\ndef fee(): return T['a'].rate()",
    "default of a variable": "import os\nFEE = int(os.getenv('NO_SUCH_FEE', 20))\ndef fee(): return FEE",
}
DESK = """
tool = flightreel.tool(name="fee", read_only=True)(lambda: fee())
desk = flightreel.graph(name="desk")(lambda: tool())
"""


@pytest.mark.parametrize("form", FORMS)
def test_a_changed_constant_is_noticed(load, form):
    source = FORMS[form] + DESK
    original = load(source)
    run = record(original.desk)
    recorded = code_hash(original.fee)

    same = load(source)
    assert code_hash(same.fee) == recorded
    assert replay(same.desk, run, "desk").origins == ["fee:recorded"]
    changed = load(source, "20", "350")
    assert code_hash(changed.fee) != recorded
    result = replay(changed.desk, run, "desk")
    assert (result.output, result.comparison.verdict) == (350, "diverged")


def test_a_method_of_a_service_that_another_module_hands_over_counts(load, tmp_path, monkeypatch):
    def hashed(rate, unused):
        source = f"class Tariff:\n    def rate(s): return {rate}\n    def other(s): return {unused}\n"
        folder = tmp_path / f"{rate}_{unused}"
        folder.mkdir()
        (folder / "shop_tariffs.py").write_text(source)
        (folder / "shop_deps.py").write_text("from shop_tariffs import Tariff\nclass Deps: pass\n")
        monkeypatch.syspath_prepend(folder)
        try:
            return code_hash(load("from shop_deps import Deps\ndef fee(deps): return deps.tariff.rate()").fee)
        finally:
            del sys.modules["shop_tariffs"], sys.modules["shop_deps"]

    assert hashed(20, 1) == hashed(20, 2) != hashed(350, 1)


def test_a_name_that_very_many_classes_share_is_not_followed(load):
    classes = "".join(f"class C{n}:\n    def run(s): return 'x{n}x'\n" for n in range(50))
    source = classes + "class T:\n    def rate(s): return 'low'\ndef fee(x): return x.run(), x.rate()"
    same, other, rare = (code_hash(load(source, old, "y").fee) for old in ("x1x", "x2x", "low"))
    assert same == other != rare


@pytest.mark.parametrize(("committed", "fee"), [(True, 350), (False, 20)])
def test_a_tool_that_reads_a_committed_file_changes_with_it(load, tmp_path, monkeypatch, committed, fee):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fee.txt").write_text("20")
    for command in ("init", "add fee.txt")[: 1 + committed]:
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    desk = load("import pathlib\ndef fee(): return int(pathlib.Path('fee.txt').read_text())" + DESK).desk
    run = record(desk)
    assert replay(desk, run, "desk").origins == ["fee:recorded"]

    (tmp_path / "fee.txt").write_text("350")
    result = replay(desk, run, "desk")

    assert (result.output, result.comparison.verdict) == (fee, "diverged" if committed else "reproduced")


@pytest.mark.parametrize(
    "reading",
    ["FEE = int(open(PATH).read())", "with open(PATH) as file:\n    FEE = json.load(file)"],
)
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_file_that_is_read_at_import_counts(load, tmp_path, reading):
    def hashed(text):
        (path := tmp_path / "fee.json").write_text(text)
        return code_hash(load(f"import json\n{reading}\ndef fee(): return FEE", PATH=str(path)).fee)

    assert hashed("20") == hashed("20") != hashed("350")


@pytest.mark.parametrize(
    "source",
    [
        "SEEN = []\ndef note(x): SEEN.append(x)\ndef fee(): return len(SEEN)\n[note][0](GIVEN())",
        "class S:\n    def add(s, n): s.n = n\ns = S()\ns.add(GIVEN())\ndef fee(): return s.n",
        "import time, uuid\nBEGAN, ID = time.time(), uuid.uuid4()\ndef fee(): return BEGAN, ID",
        "API_KEY = GIVEN()\ndef fee(): return API_KEY",
        "BANK = 'https://' + GIVEN()\ndef fee(): return BANK",
    ],
)
def test_state_secrets_and_addresses_do_not_count(load, source):
    assert code_hash(load(source, GIVEN="one".lower).fee) == code_hash(load(source, GIVEN="other".lower).fee)


def test_a_hash_without_constants_shows_no_change_against_one_with_them(load):
    then, now = (code_hash(load(FORMS["factory"], "20", fee).fee) for fee in ("20", "350"))
    assert code_differs(then, now) and not code_differs(source_part(then), now)
