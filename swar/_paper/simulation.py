"""A simulated log of searches for given names."""

import numpy as np
import pandas as pd

from swar._common.options import check_int
from swar._data.interactions import Interactions
from swar._evaluation.splitting import seeded_generator

EVENT_SHARES = {
    "ENTER_SEARCH": 0.46,
    "LINK_SEARCH": 0.30,
    "NAME_DETAILS": 0.14,
    "ADD_FAVORITE": 0.06,
    "LINK_CATEGORY_SEARCH": 0.04,
}
EVENTS_ON_THE_LAST_NAME = ("NAME_DETAILS", "ADD_FAVORITE")
ONSETS = "B D F G H J K L M N P R S T V Z Br Cl Fr Th"
VOWELS = "a e i o u"
LINKS = "l m n r s v d t nd rl"
ENDINGS = "ina ette ik ard ia on ella us ine o bert a ias ika el ius ana in ora ert is ey an ilde"
MAX_NAMES = 20_000  # the syllables above run out soon after
MAX_USERS = 10_000_000
NAMES_IN_A_TASTE = 60
SHARE_OF_FASHION, SHARE_OF_SECOND_TASTE = 0.35, 0.2
FIRST_SECOND, SECONDS_IN_A_YEAR = 1_331_000_000, 365 * 86_400


def simulate_names(
    *, n_users: int = 5_000, n_names: int = 3_000, random_state: int | None = 0
) -> Interactions:
    """Simulate a timed log shaped like Nameling's, with about 8.5 events for each user.

    The names are invented. It has five event types, long tails of activity and of popularity, and
    groups of taste, whose names share an ending.

    Parameters
    ----------
    n_users : int, default 5000
        The number of users. Nameling itself has about 61,000.
    n_names : int, default 3000
        The number of names to draw from, at most 20,000.
    random_state : int or None, default 0
        The seed. None gives another result each time.

    Returns
    -------
    Interactions
        The log.

    Examples
    --------
    >>> swar.simulate_names(n_users=100).to_frame().columns.tolist()
    ['user', 'item', 'event', 'time']
    """
    n_users = check_int("n_users", n_users, minimum=1, maximum=MAX_USERS)
    n_names = check_int("n_names", n_names, minimum=1, maximum=MAX_NAMES)
    generator = seeded_generator(random_state)
    lengths = np.ceil(generator.lognormal(1.3, 1.25, n_users)).astype(np.int64)
    users = np.repeat(np.arange(n_users), lengths)
    starts = np.cumsum(lengths) - lengths
    types = pd.Index(list(EVENT_SHARES))
    events = generator.choice(len(types), len(users), p=list(EVENT_SHARES.values()))

    n_tastes = -(-n_names // NAMES_IN_A_TASTE)
    names = _draw_names(users, n_names, n_tastes, generator)
    source_rows = np.where(types.isin(EVENTS_ON_THE_LAST_NAME)[events], 0, np.arange(len(users)))
    source_rows[starts] = starts
    names = names[np.maximum.accumulate(source_rows)]

    clock = np.cumsum(np.ceil(generator.lognormal(3.5, 1.5, len(users))).astype(np.int64))
    arrivals = FIRST_SECOND + generator.integers(SECONDS_IN_A_YEAR, size=n_users)
    frame = pd.DataFrame(
        {
            "user": users,
            "item": pd.Categorical.from_codes(names, _spell(n_names, n_tastes, generator)),
            "event": pd.Categorical.from_codes(events, types),
            "time": (arrivals - clock[starts])[users] + clock,
        }
    )
    return Interactions.from_frame(frame, event="event", time="time")


def _draw_names(
    users: np.ndarray, n_names: int, n_tastes: int, generator: np.random.Generator
) -> np.ndarray:
    """Name j belongs to taste j mod n_tastes, and low numbers are the popular ones."""

    def long_tail(size: int, power: float, draws: int) -> np.ndarray:
        weights = np.arange(2.0, size + 2) ** -power
        return generator.choice(size, draws, p=weights / weights.sum())

    first_taste, second_taste = long_tail(n_tastes, 0.7, 2 * (users[-1] + 1)).reshape(2, -1)
    by_second = generator.random(len(users)) < SHARE_OF_SECOND_TASTE
    tastes = np.where(by_second, second_taste[users], first_taste[users])
    by_taste = tastes + n_tastes * long_tail(NAMES_IN_A_TASTE, 0.9, len(users))
    by_fashion = (generator.random(len(users)) < SHARE_OF_FASHION) | (by_taste >= n_names)
    return np.where(by_fashion, long_tail(n_names, 0.9, len(users)), by_taste)


def _spell(n_names: int, n_tastes: int, generator: np.random.Generator) -> list[str]:
    stems = [a + b + c for a in ONSETS.split() for b in VOWELS.split() for c in LINKS.split()]
    endings = ENDINGS.split()
    unused = {ending: generator.permutation(stems).tolist() for ending in endings}
    chosen = (endings[name % n_tastes % len(endings)] for name in range(n_names))
    return [unused[ending].pop() + ending for ending in chosen]
