"""Builds and audits wheelhouse/. `tools/run.py wheels` supplies the tools that this needs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from freshness import ROOT, stale_files

WHEELHOUSE = ROOT / "wheelhouse"
MACHINES = ("x86_64", "aarch64")


def python(*args: object, **variables: str) -> str:
    """Run this Python, with its scripts on the path, and return what it printed."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, "-P", *map(str, args)]
    done = subprocess.run(
        command, env=os.environ | variables | {"PATH": path}, text=True, capture_output=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def build_sdist(folder: Path) -> Path:
    python("-m", "build", "--sdist", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.tar.gz"))


def build_wheel(sdist: Path, machine: str, folder: Path) -> Path:
    """zig links against glibc 2.17 for either machine, so no container is needed."""
    compiler = f"python -m ziglang cc -target {machine}-linux-gnu.2.17"
    python(
        *("-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-cache-dir"),
        *("--wheel-dir", folder, sdist),
        f"--config-settings=--build-option=--plat-name=linux_{machine}",
        CC=compiler,
        CFLAGS="-DNDEBUG -fwrapv",
        LDSHARED=f"{compiler} -shared -s",
        SWAR_DEBUG="0",
    )
    python("-m", "auditwheel", "repair", "--wheel-dir", folder / "repaired", *folder.glob("*.whl"))
    return next((folder / "repaired").glob("*.whl"))


def build() -> None:
    with TemporaryDirectory() as folder:
        sdist = build_sdist(Path(folder))
        wheels = [build_wheel(sdist, machine, Path(folder, machine)) for machine in MACHINES]
        WHEELHOUSE.mkdir(exist_ok=True)
        for old in WHEELHOUSE.glob("*.whl"):
            old.unlink()
        for wheel in wheels:
            shutil.copy(wheel, WHEELHOUSE)
    audit()


def audit() -> None:
    wheels = sorted(WHEELHOUSE.iterdir())
    if len(wheels) != len(MACHINES):
        sys.exit(f"wheelhouse/ must hold one wheel for each of {MACHINES} and nothing else")
    for machine in MACHINES:
        tag = f"manylinux_2_17_{machine}"
        [wheel] = WHEELHOUSE.glob(f"*-cp311-abi3-*{tag}*.whl")
        if stale := stale_files(wheel):
            sys.exit(f"{wheel.name} differs from the source in {stale}; run tools/run.py wheels")
        if f'"{tag}"' not in python("-m", "auditwheel", "show", wheel):
            sys.exit(f"auditwheel does not confirm {tag} for {wheel.name}")
        python("-m", "abi3audit", "--strict", wheel)
        print(f"{wheel.name}: current, {tag}, abi3")


if __name__ == "__main__":
    {"build": build, "audit": audit}[sys.argv[1]]()
