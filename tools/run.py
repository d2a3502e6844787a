"""Sets up an environment under .venv/ and runs one of the project's tasks in it."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from freshness import ROOT, WHEELHOUSE, stale_files
from platforms import PLATFORMS

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
GROUPS = PROJECT["dependency-groups"]
RUNTIME = PROJECT["project"]["dependencies"]
EXTRAS = [need for needs in PROJECT["project"]["optional-dependencies"].values() for need in needs]
BUILD = PROJECT["build-system"]["requires"]
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


class Environment:
    """A virtual environment. Its scripts do not look in the working folder for packages, so the
    source folders never shadow what is installed."""

    def __init__(self, name: str, *requirements: object) -> None:
        self.folder = ROOT / ".venv" / name
        self.scripts = self.folder / ("Scripts" if os.name == "nt" else "bin")
        subprocess.run([sys.executable, "-m", "venv", self.folder], check=True)
        self.install(*requirements)

    def run(self, script: str, *args: object, **variables: str) -> None:
        command = [str(self.scripts / script), *map(str, args)]
        path = os.pathsep.join([str(self.scripts), *os.get_exec_path()])
        # Libraries are installed uncompiled, so each start is slow unless bytecode may be cached.
        variables = {**os.environ, "PATH": path, "PYTHONDONTWRITEBYTECODE": "", **variables}
        subprocess.run(command, check=True, cwd=ROOT, env=variables)

    def install(self, *args: object, **variables: str) -> None:
        self.run("python", "-m", "pip", "install", "-qq", "--no-compile", *args, **variables)

    def install_swar(self, source: Path | None = None, **variables: str) -> None:
        source = source or current_wheel() or ROOT
        print(f"installing {source}", file=sys.stderr)
        self.install("--force-reinstall", "--no-deps", "--no-cache-dir", source, **variables)


def current_wheel() -> Path | None:
    """The prebuilt wheel for this machine, unless the source has changed since."""
    if sys.platform == "linux" and platform.libc_ver()[0] != "glibc":
        return None
    here = sys.platform, platform.machine().lower()
    tags = [each.tag for each in PLATFORMS if (each.system, each.machine) == here]
    wheels = (wheel for tag in tags for wheel in WHEELHOUSE.glob(f"*{tag}.whl"))
    return next((wheel for wheel in wheels if not stale_files(wheel)), None)


def demo() -> None:
    """install swar and run both demos"""
    environment = Environment("demo", *RUNTIME)
    environment.install_swar()
    environment.run("swar", "demo")
    environment.run("treed", "demo")
    print(f"\nThe swar and treed commands are in {environment.scripts}")


def test(*pytest_args: str) -> None:
    """install swar and run the tests"""
    environment = Environment(f"test-{PYTHON}", *RUNTIME, *EXTRAS, *GROUPS["test"])
    environment.install_swar()
    environment.run("pytest", "-n", "auto", *pytest_args)


def oldest(*pytest_args: str) -> None:
    """run the tests on the oldest dependencies that pyproject.toml allows"""
    floors = [need.replace(">=", "==") for need in RUNTIME + EXTRAS]
    # Later pyarrow needs NumPy 2 and does not declare it.
    environment = Environment("oldest", *floors, *GROUPS["test"], "pyarrow<20")
    environment.install_swar()
    environment.run("pytest", "-n", "auto", *pytest_args)


def spark(*pytest_args: str) -> None:
    """run the tests of the SQL on Spark in local mode (needs Java 17)"""
    environment = Environment("spark", *RUNTIME, *EXTRAS, *GROUPS["test"], *GROUPS["spark"])
    environment.install_swar()
    environment.run("pytest", "-m", "spark", "tests/trees/sql", *pytest_args)


def sdist(*pytest_args: str, debug: bool = False) -> None:
    """build the sdist, install it with this machine's compiler and run the kernel tests"""
    environment = Environment(f"source-{PYTHON}", *RUNTIME, *EXTRAS, *GROUPS["test"], "build")
    with TemporaryDirectory() as folder:
        environment.run("pyproject-build", "--sdist", "--quiet", "--outdir", folder)
        environment.install_swar(next(Path(folder).iterdir()), SWAR_DEBUG=str(int(debug)))
    variables = sanitizer_variables() if debug else {}
    environment.run("pytest", "-n", "auto", "-m", "kernel", *pytest_args, **variables)


def sanitize(*pytest_args: str) -> None:
    """run the kernel tests with bounds checks, AddressSanitizer and UBSan (gcc)"""
    sdist("--capture=sys", *pytest_args, debug=True)  # so that a sanitizer's report is seen


def sanitizer_variables() -> dict[str, str]:
    # ASan must load first, and needs libstdc++ at that moment to pass on C++ exceptions.
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    return {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
    }


def arm(*pytest_args: str) -> None:
    """run the kernel tests on the Arm wheel under emulation (needs micromamba)"""
    tools = Environment("arm", "pip")
    emulator, guest = tools.folder / "emulator", tools.folder / "guest"
    create = ["micromamba", "create", "--quiet", "--yes", "--channel=conda-forge"]
    subprocess.run([*create, f"--prefix={emulator}", "qemu-execve-aarch64"], check=True)
    system = ["--platform=linux-aarch64", "python=3.11", "sysroot_linux-aarch64=2.28", "libstdcxx"]
    subprocess.run([*create, f"--prefix={guest}", *system], check=True)
    tools.install(
        *("--upgrade", "--target", guest / "lib/python3.11/site-packages"),
        *("--only-binary=:all:", "--python-version=3.11"),
        *(f"--platform=manylinux_2_{glibc}_aarch64" for glibc in range(17, 29)),
        *("--platform=manylinux2014_aarch64", *WHEELHOUSE.glob("*_aarch64.whl")),
        *EXTRAS,
        *(need for need in GROUPS["test"] if "pytrec" not in need),  # it has no Arm wheel
    )
    qemu = str(emulator / "bin/qemu-execve-aarch64")
    tools.run(
        qemu,
        *(guest / "bin/python3.11", "-P", "-m", "pytest", "-m", "kernel", *pytest_args),
        QEMU_LD_PREFIX=str(guest / "aarch64-conda-linux-gnu/sysroot"),
        QEMU_EXECVE=qemu,  # so that child processes are emulated too
    )


def wine(*steps: str) -> None:
    """run the Windows wheel under Wine and compare it with Linux (needs wine and micromamba)"""
    environment = Environment("wine", *RUNTIME, "psutil")
    environment.install_swar()
    environment.run("python", "tools/wine.py", *steps)


def lint() -> None:
    """run ruff, cython-lint, mypy and import-linter, and check the cibuildwheel settings"""
    environment = Environment("lint", *RUNTIME, *EXTRAS, *GROUPS["lint"])
    environment.run("ruff", "check")
    environment.run("ruff", "format", "--check")
    environment.run("cython-lint", *ROOT.glob("swar/*.pyx"), *ROOT.glob("swar/**/*.pxi"))
    environment.run("mypy")
    environment.run("lint-imports", "--no-cache", PYTHONPATH=str(ROOT))
    for system in ("linux", "macos", "windows"):
        environment.run("cibuildwheel", "--print-build-identifiers", "--platform", system)


def wheels() -> None:
    """rebuild wheelhouse/ for every platform, and audit it (needs micromamba)"""
    Environment("wheels", *BUILD, *GROUPS["wheels"]).run("python", "tools/wheels.py")
    audit()


def audit() -> None:
    """check, without running them, that the wheels match the source and fit their platforms"""
    Environment("audit", *GROUPS["audit"]).run("python", "tools/audit.py")


def docs() -> None:
    """build the manual as a site in build/site/; any warning is an error"""
    environment = Environment("docs", *RUNTIME, *GROUPS["docs"])
    environment.install_swar()
    shutil.rmtree(ROOT / "docs/generated", ignore_errors=True)
    environment.run("sphinx-build", "--quiet", "--fresh-env", "-W", "docs", "build/site")


def benchmark(*args: str) -> None:
    """install swar and its peers and run benchmarks/run.py"""
    environment = Environment("benchmark", *RUNTIME, *GROUPS["benchmark"])
    environment.install_swar()
    environment.run("python", "benchmarks/run.py", *args)


def fuzz(*args: str) -> None:
    """install swar and run tools/fuzz.py, which damages files and opens them"""
    environment = Environment("fuzz", *RUNTIME, *EXTRAS, "pyarrow")
    environment.install_swar()
    environment.run("python", "tools/fuzz.py", *args)


def main() -> None:
    tasks = [demo, test, oldest, spark, sdist, sanitize, arm, wine, lint]
    tasks += [wheels, audit, docs, benchmark, fuzz]
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"  {task.__name__:<10} {task.__doc__}" for task in tasks),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    by_name = {task.__name__: task for task in tasks}
    parser.add_argument("task", choices=by_name)
    parser.add_argument("args", nargs=argparse.REMAINDER, help="for pytest or the task's script")
    args = parser.parse_args()
    try:
        by_name[args.task](*args.args)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)


if __name__ == "__main__":
    main()
