"""What wine.py runs on Linux and on Windows, each in a folder beside the other's."""

import sys

import swar
import treed


def show_config() -> None:
    assert treed.__version__ == swar.__version__
    for package in (swar, treed):
        for name in package.__all__:  # each is imported at its first use
            getattr(package, name)
    swar.show_config()


# A phase runs on both systems before the next begins.
STEPS = {"import": [show_config]}

if __name__ == "__main__":
    {phase.__name__: phase for phases in STEPS.values() for phase in phases}[sys.argv[1]]()
