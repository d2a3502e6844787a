"""Flags that only some kinds of model can take."""

from argparse import Namespace
from types import UnionType

from swar._common.options import flag
from treed._sum.base import SumEstimator
from treed._sum.rating.table import RatingTable
from treed._tree.base import TreedEstimator

KIND_NAMES = {TreedEstimator: "a single tree", SumEstimator: "a sum", RatingTable: "a rating table"}


def check_flags(args: Namespace, model: object, **kinds: type | UnionType) -> None:
    """Refuse each of these flags that is given, unless the model is of its kind."""
    for name, kind in kinds.items():
        given = getattr(args, name)
        if given is not None and given is not False and not isinstance(model, kind):
            held = next(words for known, words in KIND_NAMES.items() if isinstance(model, known))
            raise ValueError(f"{flag(name)} is not for {held}, which {args.model} holds")
