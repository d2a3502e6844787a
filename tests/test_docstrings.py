"""`help()` is enough: every argument is described, typed, and the examples run."""

import doctest
import inspect
import re

import numpy as np
import pandas as pd
import pytest
from released.test_promises import NOT_CONSTRUCTED
from test_package import SURFACE

import swar
import treed

CALLABLES = {name: member for name, member in SURFACE.items() if callable(member)}
WITH_EXAMPLES = [name for name, member in SURFACE.items() if ">>>" in inspect.getdoc(member)]
PARAMETERS = re.compile(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", re.MULTILINE | re.DOTALL)
ENTRY = re.compile(r"^(\S[^:\n]*?)(?: : .*)?\n {4}\S", re.MULTILINE)


def described(member):
    sections = PARAMETERS.findall(inspect.getdoc(member))
    entries = ENTRY.findall("".join(sections))
    return sorted(name.strip("* ") for entry in entries for name in entry.split(","))


@pytest.mark.parametrize("name", [name for name in CALLABLES if name not in NOT_CONSTRUCTED])
def test_every_argument_is_described(name):
    arguments = set(inspect.signature(CALLABLES[name]).parameters) - {"self"}
    assert described(CALLABLES[name]) == sorted(arguments)


def test_no_public_signature_says_any():
    signatures = {name: str(inspect.signature(member)) for name, member in CALLABLES.items()}
    assert [name for name, text in signatures.items() if re.search(r"(: |> )'?Any\b", text)] == []


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_an_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"swar": swar, "treed": treed, "np": np, "pd": pd}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(SURFACE[name]), names, name, "", 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(example).failed == 0
