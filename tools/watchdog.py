"""Runs a command on Linux, and ends it and all that it started once they pass a limit."""

import argparse
import ctypes
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

PR_SET_CHILD_SUBREAPER = 36
POLL_SECONDS = 0.05
MOST_PROCESSES = 40


def descendants() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def resident_bytes(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def end_descendants() -> None:
    while left := descendants():  # again, since one may have started another meanwhile
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, timeout=1)


def watch(command: list[str], seconds: float, gigabytes: float) -> int:
    # A daemon, such as Wine's server, leaves its parent. This makes it ours, and not init's.
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("watchdog: this system does not let it follow daemons")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("watchdog: terminated"))
    cap = ["prlimit", f"--data={gigabytes * 1e9:.0f}", "--core=0"]  # for growth between two polls
    start, peak = time.monotonic(), 0.0
    try:
        child = subprocess.Popen([*cap, *command], stdin=subprocess.DEVNULL)
        while child.poll() is None:
            processes = descendants()
            peak = max(peak, sum(map(resident_bytes, processes)) / 1e9)
            if peak > gigabytes:
                sys.exit(f"watchdog: ended at {peak:.2f} GB")
            if len(processes) > MOST_PROCESSES:
                sys.exit(f"watchdog: ended at {len(processes)} processes")
            if time.monotonic() - start > seconds:
                sys.exit(f"watchdog: ended after {seconds:g} s")
            time.sleep(POLL_SECONDS)
    finally:
        end_descendants()
    print(f"watchdog: {time.monotonic() - start:.0f} s, at most {peak:.2f} GB", file=sys.stderr)
    return child.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--gigabytes", type=float, default=4, help="resident, over all processes")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    sys.exit(watch(args.command, args.seconds, args.gigabytes))


if __name__ == "__main__":
    main()
