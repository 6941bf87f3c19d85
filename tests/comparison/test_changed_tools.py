"""However a tool's constant is written, a change of it is noticed. What merely differs by process is not."""

import subprocess
import sys
import tracemalloc

import pytest

from flightreel.values.code_hashes import code_differs, source_part
from flightreel.values.fingerprint import code_hash
from tests.plain.harness import record, replay
from tests.support.processes import python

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
    "overridden method": "class A:\n    def get(s): return 20\nclass B(A):\n    def get(s): return super().get()\nfee = B().get",
    "operator": "class S:\n    def __getitem__(s, k): return 20\n    def get(s): return s['a']\nfee = S().get",
    "setter": "class S:\n    @property\n    def n(s): return s.m\n    @n.setter\n    def n(s, v): s.m = v + 20\ndef fee():\n    s = S()\n    s.n = 0\n    return s.n",
    "name among the globals": "def low(): return 20\ndef fee(k='low'): return globals()[k]()",
    "computed method": "class S:\n    def do_low(s): return 20\n    def get(s, k='low'): return getattr(s, f'do_{k}')()\nfee = S().get",
    "client that a factory makes": "import httpx\ndef make():\n    wait = 20\n    client = httpx.Timeout(wait)\n    return lambda: client.read\nfee = make()",
    "client that a factory is given": "import httpx\ndef make(client): return lambda: client.read\nfee = make(httpx.Timeout(20))",
    "client that a constructor makes": "import httpx\nclass S:\n    def __init__(s): s.client = httpx.Timeout(20)\n    def get(s): return s.client.read\nfee = S().get",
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


RETRIEVER = """
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.tools import create_retriever_tool
from langchain_core.vectorstores import InMemoryVectorStore
store = InMemoryVectorStore(DeterministicFakeEmbedding(size=2))
store.add_texts(["a"] * 1)
fee = create_retriever_tool(store.as_retriever(search_kwargs={"k": 20}), "search", "Searches.").func
"""
BESIDE_THE_TOOL = {
    "retriever of a library's tool": RETRIEVER,
    "method of a dependency": (
        "class Orders:\n    def get(s): return 20\n    def pop(s): return 2 * 1\nclass Deps:\n    orders: Orders\n"
        "def fee(deps: list[Deps]): return deps[0].orders.get()"
    ),
    "default of an argument": (
        "import pydantic\nclass M(pydantic.BaseModel):\n    n: int = 20\n    m: int = 2 * 1\ndef fee(m: M): return m.n"
    ),
    "validator of an argument": (
        "import pydantic\nclass M(pydantic.BaseModel):\n    n: int\n    m: int = 2 * 1\n    @pydantic.field_validator('n')\n"
        "    @classmethod\n    def v(c, n): return n + 20\ndef fee(m: M): return m.n"
    ),
    "computed method of an argument": (
        "class S:\n    def do_low(s): return 20\n    def other(s): return 2 * 1\ndef fee(s, k): return getattr(s, 'do_' + k)()"
    ),
}


@pytest.mark.parametrize("form", BESIDE_THE_TOOL)
def test_what_a_tool_uses_counts_and_its_neighbour_does_not(load, form):
    source = BESIDE_THE_TOOL[form]
    recorded = code_hash(load(source).fee)
    assert code_hash(load(source, "* 1", "* 3").fee) == recorded
    assert code_differs(recorded, code_hash(load(source, "20", "350").fee))


@pytest.mark.parametrize(
    "tool",
    [
        "import shop_regions.eu as eu\ndef fee(name): return getattr(eu, name)()",
        "import shop_regions.eu as eu\ndef fee(name): return vars(eu)[name]()",
        "import importlib\ndef fee(): return importlib.import_module('shop_regions.eu').low()",
        "from importlib import import_module\ndef fee(code): return import_module(f'shop_regions.{code}').low()",
    ],
)
def test_a_function_of_a_module_counts_under_a_computed_name(tool, tmp_path):
    def hashed(rate):
        (tmp_path / "shop_regions" / "eu.py").write_text(f"def low(): return {rate}")
        script = "import app, flightreel.values.fingerprint as f; print(f.code_hash(app.fee))"
        return python("-B", "-c", script, cwd=tmp_path, check=True).stdout

    (tmp_path / "shop_regions").mkdir()
    (tmp_path / "shop_regions" / "__init__.py").touch()
    (tmp_path / "app.py").write_text(tool)
    assert hashed(20) == hashed(20) != hashed(350)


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


def test_a_deep_constant_counts_and_takes_little_memory(load):
    source = "T = {str(n): 'a' for n in range(500)} | {'fee': 20}\nfor _ in range(10): T = {'a': T}\ndef fee(): return T"
    fee = load(source).fee
    tracemalloc.start()
    try:
        hashed = code_hash(fee)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert peak < 2_000_000
    assert hashed != code_hash(load(source, "20", "350").fee)
