"""The public surface and the import rules of both packages."""

import inspect
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import swar
import treed

PUBLIC = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in (swar, treed)
    for name in package.__all__
}


def members_of(name, cls):
    """The public methods and properties that this project, not scikit-learn, defines."""
    return {
        f"{name}.{attribute}": getattr(cls, attribute, member)
        for base in reversed(cls.__mro__)
        if base.__module__.startswith(("swar", "treed"))
        for attribute, member in vars(base).items()
        if not attribute.startswith("_")
        and (inspect.isroutine(member) or isinstance(member, property))
        and not attribute.endswith("_request")
    }


SURFACE = dict(PUBLIC)
for public_name, public in PUBLIC.items():
    if inspect.isclass(public):
        SURFACE |= members_of(public_name, public)


def python(code, folder, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )


def test_every_public_name_has_a_docstring():
    assert [name for name, member in SURFACE.items() if not inspect.getdoc(member)] == []


def test_options_are_keyword_only():
    data_arguments = {"users", "antecedents", "items", "y", "sample_weight", "more", "test"}
    scikit_learn_arguments = {"deep"}
    positional = [
        f"{name}({parameter.name})"
        for name, member in SURFACE.items()
        if callable(member) and name != "swar.Interactions"  # made by its from_ methods
        for parameter in inspect.signature(member).parameters.values()
        if parameter.default is not parameter.empty
        and parameter.kind is not parameter.KEYWORD_ONLY
        and parameter.name not in data_arguments | scikit_learn_arguments
    ]
    assert positional == []


@pytest.mark.parametrize("package", [swar, treed], ids=lambda package: package.__name__)
def test_every_module_is_private(package):
    entries = Path(package.__file__).parent.iterdir()
    assert [entry.name for entry in entries if not entry.name.startswith("_")] == ["py.typed"]
    assert dir(package) == sorted([*package.__all__, "__version__"])


def test_the_versions_agree():
    settings = (Path(__file__).parent.parent / "pyproject.toml").read_text(encoding="utf-8")
    assert swar.__version__ == treed.__version__ == tomllib.loads(settings)["project"]["version"]


def test_importing_loads_no_heavy_library(tmp_path):
    heavy = "{'pandas', 'sklearn', 'duckdb', 'matplotlib', 'distributed'}"
    done = python(f"import sys, swar, treed; print({heavy} & set(sys.modules))", tmp_path)
    assert done.stdout.strip() == "set()", done.stderr


def test_each_package_keeps_to_its_side(tmp_path):
    def loaded_by(package):
        code = f"import sys, {package}._cli; from {package} import *; print(*sys.modules)"
        return python(code, tmp_path).stdout.split()

    assert [name for name in loaded_by("swar") if name.startswith("treed")] == []
    used = {name.split(".")[1] for name in loaded_by("treed") if name.startswith("swar.")}
    assert used == {"_core", "_common"}


def test_a_source_folder_with_no_compiled_module_says_so(tmp_path):
    without_it = shutil.ignore_patterns("_core*")
    shutil.copytree(Path(swar.__file__).parent, tmp_path / "swar", ignore=without_it)
    assert "hides the installed package" in python("import swar", tmp_path).stderr


def test_the_simd_level_can_be_capped(tmp_path):
    code = "import swar; swar.show_config()"
    assert "baseline" in python(code, tmp_path, SWAR_SIMD="baseline").stdout
    assert "SWAR_SIMD" in python(code, tmp_path, SWAR_SIMD="sse9").stderr
