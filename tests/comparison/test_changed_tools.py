"""However a tool's constant is written, a change of it is noticed. What merely differs by process is not."""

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
