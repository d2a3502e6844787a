"""Builds wheelhouse/ on Linux. `tools/run.py wheels` supplies the tools that this needs.

zig compiles and links for every platform, so no container or SDK is needed.
"""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from freshness import ROOT, WHEELHOUSE
from platforms import PLATFORMS, Platform

MAC_LINKING = "-undefined dynamic_lookup -install_name @rpath/_core.abi3.so"


def run(*args: object, **variables: str) -> str:
    command = list(map(str, args))
    done = subprocess.run(command, env=os.environ | variables, text=True, capture_output=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def module(*args: object, **variables: str) -> str:
    return run(sys.executable, "-P", "-m", *args, **variables)


def build_sdist(folder: Path) -> Path:
    module("build", "--sdist", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.tar.gz"))


def fetch_python(platform: Platform, prefix: Path) -> None:
    """Only its headers and import library are used. Nothing of it runs."""
    run(
        *("micromamba", "create", "--quiet", "--yes", "--no-deps", "--channel=conda-forge"),
        *(f"--platform={platform.conda_platform}", f"--prefix={prefix}", "python=3.11"),
    )


def toolchain(platform: Platform, python: Path) -> dict[str, str]:
    """The target's headers come before this Python's, which setuptools adds."""
    compiler = f"python -m ziglang cc -target {platform.zig_target}"
    includes, libraries = {
        "linux": ("", ""),
        "darwin": (f"-I{python}/include/python3.11", MAC_LINKING),
        # Python's headers take every Windows compiler but Microsoft's for a 32-bit one.
        "win32": (f"-I{python}/include -DMS_WIN64", f"-L{python}/libs -lpython3"),
    }[platform.system]
    strip = "" if platform.is_arm else "-s"  # the audit finds Arm's hot loops by name
    return {
        "CC": f"{compiler} {includes}",
        "CFLAGS": "-DNDEBUG -fwrapv",
        "LDSHARED": f"{compiler} -shared {strip} {libraries}",
        "SWAR_DEBUG": "0",
    }


def build_wheel(sdist: Path, platform: Platform, folder: Path) -> Path:
    built, finished = folder / "built", folder / "finished"
    tag = f"linux_{platform.machine}" if platform.system == "linux" else platform.tag
    module(
        *("pip", "wheel", "--no-deps", "--no-build-isolation", "--no-cache-dir"),
        *("--wheel-dir", built, sdist, f"--config-settings=--build-option=--plat-name={tag}"),
        **toolchain(platform, folder / "python"),
    )
    [wheel] = built.iterdir()
    finished.mkdir()
    if platform.system == "linux":
        module("auditwheel", "repair", "--wheel-dir", finished, wheel)
    elif platform.system == "win32":
        name_module_for_windows(wheel, folder / "unpacked", finished)
    else:
        shutil.copy(wheel, finished)
    return next(finished.iterdir())


def name_module_for_windows(wheel: Path, scratch: Path, finished: Path) -> None:
    """setuptools names the module for the system that it runs on."""
    module("wheel", "unpack", "--dest", scratch, wheel)
    [contents] = scratch.iterdir()
    (contents / "swar/_core.abi3.so").rename(contents / "swar/_core.pyd")
    (contents / "swar/_core.lib").unlink()  # the linker's, for programs that link to the module
    module("wheel", "pack", "--dest-dir", finished, contents)


def main() -> None:
    with TemporaryDirectory() as name, ThreadPoolExecutor(os.cpu_count()) as pool:
        folder = Path(name)
        sdist = build_sdist(folder)
        for platform in PLATFORMS:
            if platform.conda_platform:
                fetch_python(platform, folder / platform.tag / "python")
        wheels = list(pool.map(lambda each: build_wheel(sdist, each, folder / each.tag), PLATFORMS))
        shutil.rmtree(WHEELHOUSE, ignore_errors=True)
        WHEELHOUSE.mkdir()
        for wheel in wheels:
            shutil.copy(wheel, WHEELHOUSE)


if __name__ == "__main__":
    main()
