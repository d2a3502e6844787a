"""The last trials of a search, which look for a cheaper setting that scores as well."""

from collections.abc import Iterator, Sequence

from swar._tuning.search_space import AXES
from swar._tuning.trials import Trials

ECONOMY_TRIALS = 7  # exact crowding, and three halvings of each ladder
ECONOMY_SHARE = 4  # they get at most one in so many of the trials after the fixed starts
NEIGHBOUR_SHARES = (0.84, 0.7, 0.58, 0.48, 0.35, 0.25, 0.12)
CROWDING_SAMPLES = (128, 64, 48, 32, 24, 16, 8)


def economise(trials: Trials) -> Iterator[None]:
    """Each step scores one setting. Only options that the search has set are changed."""
    if trials.best().get("crowding_sample"):  # the search's own sample may already cost accuracy
        trials.score(trials.best() | {"crowding_sample": None}, screened=False)
        yield
    if "crowding_sample" in (start := trials.cheapest()):
        most = start["crowding_sample"] or float("inf")
        yield from _descend(trials, "crowding_sample", [k for k in CROWDING_SAMPLES if k < most])
    if "max_neighbors" in (start := trials.cheapest()):
        most = start["max_neighbors"] or min(AXES["max_neighbors"].high, trials.user_count)
        counts = [max(1, round(share * most)) for share in NEIGHBOUR_SHARES]
        yield from _descend(trials, "max_neighbors", counts)


def _descend(trials: Trials, option: str, ladder: Sequence[int]) -> Iterator[None]:
    """Bisect ever cheaper values of an option, for the last that ties with the best."""
    start = trials.cheapest()
    while ladder:
        middle = len(ladder) // 2
        trials.score(start | {option: ladder[middle]}, screened=False)
        ladder = ladder[middle + 1 :] if trials.last_ties() else ladder[:middle]
        yield
