"""Runs each step of wine_steps.py on Linux and then under Wine, one process at a time."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from freshness import ROOT, WHEELHOUSE, stale_files
from run import RUNTIME
from wine_steps import STEPS

PREFIX, WORK = Path(sys.prefix, "prefix"), ROOT / "build/wine"
PYTHON = PREFIX / "drive_c/Python"
WINE = {
    "WINEPREFIX": str(PREFIX),
    "WINEPATH": "C:/Python;C:/Python/Library/bin;C:/Python/Scripts",
    "WINEDEBUG": "-all",
    # Wine's own C runtime lacks functions that NumPy and SciPy call, so take Microsoft's, which
    # comes with this Python. A crash must end the process, not wait in a debugger.
    "WINEDLLOVERRIDES": "ucrtbase=n,b;winedbg.exe,winemenubuilder.exe,mscoree,mshtml=d",
    "LC_ALL": "C.UTF-8",  # for file names; Windows' code page is then 1252
}
# pip reads markers for the machine that it runs on, so it would leave these out.
WINDOWS_NEEDS = ("numpy>=2.0", "colorama", "tzdata")


def watched(*command: object, folder: Path = ROOT) -> None:
    words = [str(word) for word in (sys.executable, ROOT / "tools/watchdog.py", *command)]
    # Through a pipe, since Python under Wine cannot start with a Linux file for its output.
    pipe = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(words, cwd=folder, env=os.environ | WINE, **pipe)
    print(done.stdout.decode(errors="replace"), end="", flush=True)
    if done.returncode:
        sys.exit(f"failed with status {done.returncode}: {' '.join(map(str, command))}")


def install() -> None:
    [wheel] = WHEELHOUSE.glob("*win_amd64.whl")
    if stale_files(wheel):
        sys.exit(f"{wheel.name} differs from the source; run the task `wheels` first")
    if not PYTHON.exists():
        # The server writes the registry as it ends.
        watched("sh", "-c", "wine wineboot --init && wine winecfg -v win10 && wineserver --wait")
        create = ["micromamba", "create", "--quiet", "--yes", "--channel=conda-forge"]
        system = [f"--prefix={PYTHON}", "--platform=win-64", "python=3.11"]
        subprocess.run([*create, *system], check=True)
        shutil.rmtree(PYTHON / "lib")  # pip, where Linux would look for it; Windows has Lib
    needs = ["pip", *RUNTIME, *WINDOWS_NEEDS]
    pip = [sys.executable, "-m", "pip", "install", "-qq", "--no-compile", "--upgrade"]
    foreign = ["--only-binary=:all:", "--python-version=3.11", "--platform=win_amd64"]
    subprocess.run([*pip, *foreign, f"--target={PYTHON}/Lib/site-packages", *needs], check=True)
    # Windows' own pip checks the wheel's tag and needs, and makes swar.exe and treed.exe.
    own_pip = ["wine", "python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    watched(*own_pip, "uninstall", "--yes", "swar")
    watched(*own_pip, "install", "--no-index", f"Z:{wheel}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", help=f"of {', '.join(STEPS)} (default: all)")
    steps = parser.parse_args().steps or list(STEPS)
    if unknown := set(steps) - set(STEPS):
        parser.error(f"no such step: {', '.join(sorted(unknown))}")
    if missing := [name for name in ("wine", "micromamba") if not shutil.which(name)]:
        sys.exit(f"this task needs {' and '.join(missing)}")
    install()
    script = ROOT / "tools/wine_steps.py"
    pythons = {"linux": [sys.executable, script], "windows": ["wine", "python", f"Z:{script}"]}
    for step in steps:
        shutil.rmtree(WORK / step, ignore_errors=True)
        for phase in STEPS[step]:
            for system, python in pythons.items():
                print(f"\n== {step}: {phase.__name__} on {system}", flush=True)
                (folder := WORK / step / system).mkdir(parents=True, exist_ok=True)
                watched(*python, phase.__name__, folder=folder)
    print(f"\npassed: {', '.join(steps)}")


if __name__ == "__main__":
    main()
