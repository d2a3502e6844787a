"""Damages files, opens and queries each in a child process, and reports all but a clear refusal.

A case is known by its target and its seed, so `TARGET --seed N --cases 1` repeats it. It needs
fork, and so Linux or macOS.
"""

import argparse
import os
import resource
import shutil
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from fuzz_targets import TARGETS, Sample, Target

import swar
import treed

PACKAGES = (*swar.__path__, *treed.__path__)
CPU_SECONDS, WALL_SECONDS = 20, 120
ADDED_BYTES = 2**30
SOUND, REFUSED = "sound", "refused"


def outcome(target: Target, sample: Sample, path: Path) -> str:
    try:
        target.use(path, sample)
    except ValueError as error:
        return REFUSED if is_refusal(error) else described(error)
    except Exception as error:
        return described(error)
    return SOUND


def is_refusal(error: ValueError) -> bool:
    """Whether a `raise` of the packages made the error, and not some library's internals."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    is_ours = last.filename.startswith(PACKAGES) and (last.line or "").startswith("raise")
    return is_ours or last.filename.endswith(".pxi")


def described(error: Exception) -> str:
    """The first line is the same for all cases of one fault."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if frame.filename.startswith(PACKAGES)]
    last = (ours or frames)[-1]
    return f"{type(error).__name__} at {last.filename}:{last.lineno}\n{str(error)[:200]!r}"


def in_child(target: Target, sample: Sample, path: Path) -> str:
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            if sys.platform == "linux":
                pages = int(Path("/proc/self/statm").read_text().split()[0])
                limit = pages * resource.getpagesize() + ADDED_BYTES
                resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
            resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS + 1))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.alarm(WALL_SECONDS)
            os.write(writer, outcome(target, sample, path).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        said = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status in (-signal.SIGXCPU, -signal.SIGALRM):
        return "hang"
    return said if said and not status else f"crash with status {status}"


def fuzz(name: str, seeds: range, seconds: float, keep: Path | None) -> int:
    """Print the first case of each fault, and return the number of faults."""
    target, counts = TARGETS[name], Counter[str]()
    with TemporaryDirectory() as folder:
        samples = target.samples(Path(folder))
        for sample in samples:  # also imports what the children will need
            target.use(
                Path(shutil.copy(sample.path, f"{folder}/sound{sample.path.suffix}")), sample
            )
        deadline = time.monotonic() + seconds
        for seed in seeds:
            if time.monotonic() > deadline:
                break
            generator = np.random.default_rng(seed)
            sample = samples[generator.integers(len(samples))]
            path = Path(folder, f"damaged{sample.path.suffix}")
            damage = target.damage(sample.path, path, generator)
            found = in_child(target, sample, path)
            fault = found.partition("\n")[0]
            counts[fault] += 1
            if fault not in (SOUND, REFUSED) and counts[fault] == 1:
                print(f"{name} --seed {seed}: {sample.path.name}, {damage}\n{found}\n", flush=True)
                if keep:
                    keep.mkdir(exist_ok=True)
                    (keep / f"{name}-{seed}{path.suffix}").write_bytes(path.read_bytes())
    print(f"{name}: {counts.total():,} cases, {counts[REFUSED]:,} refused, {counts[SOUND]:,} sound")
    return len(counts.keys() - {SOUND, REFUSED})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(TARGETS)}")
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    parser.add_argument("--cases", type=int, default=10**9, help="the most for each target")
    parser.add_argument("--seconds", type=float, default=60, help="the most for each target")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for each fault's first file")
    args = parser.parse_args()
    if unknown := set(args.targets) - set(TARGETS):
        parser.error(f"no target is named {unknown.pop()}")
    warnings.simplefilter("ignore")
    seeds = range(args.seed, args.seed + args.cases)
    faults = sum(fuzz(name, seeds, args.seconds, args.keep) for name in args.targets or TARGETS)
    sys.exit(f"{faults} faults" if faults else 0)


if __name__ == "__main__":
    main()
