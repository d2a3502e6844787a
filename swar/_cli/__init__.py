"""The `swar` command."""

from collections.abc import Sequence

from swar._cli.parser import build_parser
from swar._common.cli import run


def main(argv: Sequence[str] | None = None) -> int:
    return run(build_parser(), argv)
