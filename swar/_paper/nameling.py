"""The Nameling log of the ECML PKDD 2013 Discovery Challenge."""

from __future__ import annotations

import pandas as pd

from swar._common.formats import open_text
from swar._common.paths import PathLike
from swar._data.ids import IdsLike
from swar._data.interactions import Interactions, LogLike, as_log
from swar._evaluation.splitting import Split, split_last

TARGET_EVENT = "ENTER_SEARCH"
FAVOURITE_EVENT = "ADD_FAVORITE"
LINE = r"^(?P<user>[^\t]+)\t(?P<event>[^\t]+)\t *(?P<item>[^\t]*?) *\t(?P<time>[0-9]{1,18})$"
METRIC = "map@1000"
PUBLISHED = (0.04385, 0.04208, 0.03998, 0.03936, 0.03934, 0.02821, 0.01898)  # the paper's Table 1


def read_nameling(path: PathLike, *, encoding: str | None = None) -> Interactions:
    """Read a copy of the Nameling log, from the ECML PKDD 2013 Discovery Challenge.

    This project has no copy, so it is tested only on a simulated log in that format.

    Parameters
    ----------
    path : str or path
        A TSV of user, activity, name and time, with no header.
    encoding : str, optional
        The text's encoding, such as "cp1252". None is UTF-8.

    Returns
    -------
    Interactions
        The log, with the activities as event types and the names as items.
    """
    # The names are as visitors typed them, so a quote is text and not CSV's quoting.
    with open_text(path, encoding) as file:
        lines = pd.Series(file.read().split("\n"), dtype=object).str.strip()
    lines = lines[lines != ""]
    cells = lines.str.extract(LINE)
    faulty = lines[cells["time"].isna()]
    if len(faulty):
        raise ValueError(
            f"{path}, line {faulty.index[0] + 1}: expected a user, an activity, a name and a "
            f"time in seconds, with tabs between, not {faulty.iloc[0][:80]!r}"
        )
    return Interactions.from_frame(cells.astype({"time": "int64"}), event="event", time="time")


def split_nameling(log: LogLike, *, items: IdsLike | None = None) -> Split:
    """Hold out each active user's last two newly entered names, as the challenge did.

    A name that the user had already made a favourite is never held out. As in the paper, users who
    never entered a name are dropped.

    Parameters
    ----------
    log : Interactions or data frame
        The events, with Nameling's activities as their types.
    items : list of str, optional
        The known names; others are never held out. None is all.

    Returns
    -------
    train, test : Interactions
        The two parts, each with its rows in their first order.
    """
    log = as_log(log)
    entered = log.has_event(TARGET_EVENT, "event")
    log = log.select(log.user.is_in(log.user.select(entered).ids.values))
    has_favourites = log.event is not None and FAVOURITE_EVENT in log.event.ids.values
    return split_last(
        log,
        event=TARGET_EVENT,
        ties="row",
        items=items,
        exclude_events=[FAVOURITE_EVENT] if has_favourites else None,
    )
