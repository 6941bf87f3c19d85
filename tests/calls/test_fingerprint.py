import importlib
import sys

import pytest

from flightreel.values import fingerprint, lazy_imports, sources

TOOLS = '''
import json
import os
from shop_rules import FEE, Ledger
import shop_rules

RATE = 0.8
URL = os.environ.get("SHOP_URL")
ledger = Ledger()

def rounded(amount):
    return round(amount)

def unrelated():
    return 1

def refund(amount):
    """Pays back."""
    return json.dumps([URL, ledger.pay(rounded(amount * RATE) - FEE), shop_rules.tax(amount)])
'''
RULES = """
FEE = 2

def tax(amount):
    return amount / 5

class Ledger:
    def pay(self, amount):
        return -amount
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports the two files afresh, with one text replaced, as another process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(old="", new=""):
        assert old in TOOLS + RULES
        for name, text in (("shop_tools", TOOLS), ("shop_rules", RULES)):
            (tmp_path / f"{name}.py").write_text(text.replace(old, new))
            monkeypatch.delitem(sys.modules, name, raising=False)
        for cache in (sources.source_of, sources.describe_code):
            cache.cache_clear()
        sources.linecache.clearcache()
        importlib.invalidate_caches()
        return importlib.import_module("shop_tools").refund

    return load


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("Pays back.", "Returns money.", True),
        ("def refund(amount):", "# Careful.\n\ndef refund(\n    amount,\n):", True),
        ("return 1", "return 2", True),
        ("\n", "\r\n", True),
        ("- FEE", "+ FEE", False),
        ("round(amount)", "int(amount)", False),
        ("0.8", "0.9", False),
        ("FEE = 2", "FEE = 3", False),
        ("amount / 5", "amount / 4", False),
        ("return -amount", "return amount", False),
    ],
)
def test_only_changes_that_the_function_can_reach_count(load, monkeypatch, old, new, same):
    before = fingerprint.code_hash(load())
    monkeypatch.setenv("SHOP_URL", "elsewhere")

    assert (fingerprint.code_hash(load(old, new)) == before) is same


def test_a_file_saved_after_its_import_does_not_lend_its_hash_to_the_old_code(load, tmp_path):
    running = load()
    (tmp_path / "shop_tools.py").write_text(TOOLS.replace("- FEE", "+ FEE"))

    assert fingerprint.code_hash(running) != fingerprint.code_hash(load("- FEE", "+ FEE"))


@pytest.mark.parametrize("use", ["from .rules import tax", "from . import rules", "import late.rules"])
def test_a_module_imported_inside_the_function_counts_whether_or_not_it_is_loaded(use, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "late").mkdir()
    files = {
        "__init__": "",
        "tools": f"def refund():\n    {use}\n    return lambda: [tax, rules.tax]\n",
        "rules": "from .rates import RATE\ndef tax():\n    return RATE * 2\ndef other():\n    return 1\n",
        "rates": "RATE = 5\n",
    }

    def hashed(old="", new="", loaded=False):
        for name, text in files.items():
            (tmp_path / "late" / f"{name}.py").write_text(text.replace(old, new))
        for name in [name for name in sys.modules if name.partition(".")[0] == "late"]:
            del sys.modules[name]
        for cache in (sources.source_of, lazy_imports._locate):
            cache.cache_clear()
        importlib.invalidate_caches()
        refund = importlib.import_module("late.tools").refund
        if loaded:
            refund()
        found = fingerprint.code_hash(refund)
        assert ("late.rules" in sys.modules) is loaded
        return found

    assert hashed() == hashed(loaded=True) == hashed("return 1", "return 10")
    assert len({hashed(), hashed("* 2", "* 200"), hashed("= 5", "= 5000")}) == 3


@pytest.mark.parametrize("pieces", [400, 1500])
def test_a_prompt_of_many_joined_pieces_has_a_hash_that_follows_it(pieces, tmp_path):
    def hashed(name, last):
        text = "def prompt(x):\n    return " + "x + " * pieces + f"{last!r}\n"
        (file := tmp_path / f"{name}.py").write_text(text)
        exec(compile(text, str(file), "exec"), names := {"__name__": __name__})
        return fingerprint.code_hash(names["prompt"])

    assert hashed("first", "Be brief.") == hashed("second", "Be brief.") != hashed("third", "Be kind.")


def test_a_variable_of_the_main_guard_does_not_change_a_hash(tmp_path):
    text = (
        'def balance(ctx):\n    return ctx.deps\n\nif __name__ == "as_script":\n    deps = {"customer": 7}\n'
    )
    (file := tmp_path / "bank.py").write_text(text)

    def hashed(name):
        exec(compile(text, str(file), "exec"), names := {"__name__": name, "__file__": str(file)})
        return fingerprint.code_hash(names["balance"])

    assert hashed("as_script") == hashed("bank")
