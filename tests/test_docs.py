"""Runs each page's examples in order, in one namespace and an empty folder."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

import swar
import treed

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:swar|treed) .*)", re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]+)")


def examples(page):
    return EXAMPLE.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    import matplotlib.pyplot as plt

    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for command in COMMAND.findall(code.replace("\\\n", " ")):
            package, *arguments = shlex.split(command, comments=True)
            assert import_module(f"{package}._cli").main(arguments) == 0, command
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = LINK.findall(page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    linked = {ROOT / target for target in LINK.findall(PAGES[0].read_text(encoding="utf-8"))}
    assert set(PAGES[1:]) <= linked


@pytest.mark.parametrize("package", [swar, treed], ids=lambda package: package.__name__)
def test_the_reference_has_every_public_name(package):
    page = (ROOT / f"docs/{package.__name__}-reference.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^ +\w+\.(\w+)$", page, re.MULTILINE)) == package.__all__


def test_the_install_commands_name_the_wheels_and_never_a_package():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    named = set(re.findall(r"pip install (wheelhouse/swar\S+\.whl)", text))
    assert named == {path.relative_to(ROOT).as_posix() for path in ROOT.glob("wheelhouse/*")}
    assert re.findall(r"pip install \"?(?:swar|treed)\b", text) == []
