"""Whether a wheel was built from the source as it stands. Needs only the standard library."""

import hashlib
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("swar", "treed")
WHEELHOUSE = ROOT / "wheelhouse"


def _files(*patterns: str) -> list[Path]:
    return sorted((path for each in patterns for path in ROOT.glob(each)), key=Path.as_posix)


def source_digest() -> str:
    """A hash of all that decides the compiled module and the wheel's requirements."""
    digest = hashlib.sha256()
    for path in _files("setup.py", "pyproject.toml", "swar/**/*.p[xy][ixd]", "swar/**/*.[ch]"):
        if path.suffix != ".pyi":
            digest.update(path.relative_to(ROOT).as_posix().encode() + b"\0" + path.read_bytes())
    return f"sha256_{digest.hexdigest()}"


def module_name(wheel: Path) -> str:
    return "swar/_core.pyd" if "-win_" in wheel.name else "swar/_core.abi3.so"


def stale_files(wheel: Path) -> list[str]:
    """The files that `wheel` lacks, should not hold, or holds in another version."""
    patterns = [f"{package}/**/{name}" for package in PACKAGES for name in ("*.py*", "py.typed")]
    expected = {
        path.relative_to(ROOT).as_posix(): path.read_bytes()
        for path in _files(*patterns)
        if path.suffix in (".py", ".pyi", ".typed")
    }
    with ZipFile(wheel) as archive:
        held = {
            name: archive.read(name)
            for name in archive.namelist()
            if not name.endswith("/") and ".dist-info/" not in name
        }
    compiled = module_name(wheel)
    stale = [] if source_digest().encode() in held.pop(compiled, b"") else [compiled]
    return stale + sorted(name for name in expected | held if expected.get(name) != held.get(name))
