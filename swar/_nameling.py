"""The Nameling log of the ECML PKDD 2013 Discovery Challenge."""

from __future__ import annotations

from typing import Any

from swar._common.paths import PathLike
from swar._interactions import Interactions, as_interactions
from swar._reading import read_log
from swar._splitting import Split, split_last

TARGET_EVENT = "ENTER_SEARCH"
FAVOURITE_EVENT = "ADD_FAVORITE"
METRIC = "map@1000"
PUBLISHED = (0.04385, 0.04208, 0.03998, 0.03936, 0.03934, 0.02821, 0.01898)  # the paper's Table 1


def read_nameling(path: PathLike, *, encoding: str | None = None) -> Interactions:
    """Read a copy of the Nameling log: a TSV of user, activity, name and time, with no header."""
    return read_log(
        path, user=0, event=1, item=2, time=3, sep="\t", header=False, encoding=encoding
    )


def split_nameling(log: Any, *, items: Any = None) -> Split:
    """The challenge's (train, test): each active user's last two newly entered names.

    `items` lists the known names; others are never held out, and nor is a name that the user had
    already made a favourite. As in the paper, users who never entered a name are dropped.
    """
    log = as_interactions(log)
    entered = log._has_event(TARGET_EVENT, "event")
    log = log._select(log._user.is_in(log._user.select(entered).ids.values))
    has_favourites = log._event is not None and FAVOURITE_EVENT in log._event.ids.values
    return split_last(
        log,
        event=TARGET_EVENT,
        ties="row",
        items=items,
        exclude_events=[FAVOURITE_EVENT] if has_favourites else None,
    )
