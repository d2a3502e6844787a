"""Runs swar, treed and their peers on the same data and threads, and prints Markdown tables."""

import argparse
from importlib import import_module
from pathlib import Path

from harness import Bench

import swar
from swar._common.parallel import thread_count

SUITES = [
    f"{package}_{topic}"
    for package in ("swar", "treed")
    for topic in ("accuracy", "speed", "scale")
]
SUITES += ["swar_index", "treed_search", "sum_accuracy", "sum_speed", "reading", "limits"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}")
    parser.add_argument("--data", type=Path, required=True, help="holds logs/ and tables/")
    parser.add_argument("--threads", type=int, default=thread_count(None))
    parser.add_argument("--repeats", type=int, default=3, help="the best time of these counts")
    parser.add_argument("--only", nargs="+", default=(), metavar="PART", help="parts of a suite")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"no suite is named {unknown.pop()}")

    swar.show_config()
    print(f"measuring: {Path(swar.__file__).parent}")
    bench = Bench(args.data, args.threads, args.repeats, tuple(args.only))
    for suite in args.suites or SUITES:
        print(f"\n## {suite}")
        import_module(suite).run(bench)


if __name__ == "__main__":
    main()
