from pathlib import Path

import pandas as pd
from pandas.testing import assert_frame_equal

from recommender.naive import simulated_log

EVENTS = simulated_log(5, users=150, items=40, rows=1500).astype({"user": str, "item": str})
COLUMNS = {"event": "event", "time": "time"}


def write_folder(folder="events", events=EVENTS):
    """Two files for each type of event, which only the folders name."""
    for event, rows in events.groupby("event"):
        (part := Path(folder, f"event={event}")).mkdir(parents=True)
        for half in range(2):
            rows[half::2].drop(columns="event").to_parquet(part / f"{half}.parquet", index=False)
    return folder


def assert_lists(folder, expected):
    assert Path(folder, "_SUCCESS").exists()
    parts = map(pd.read_parquet, sorted(Path(folder).glob("*.parquet")))
    found, expected = (f.astype(object) for f in (pd.concat(parts, ignore_index=True), expected))
    assert_frame_equal(*(f.where(f.notna(), None) for f in (found, expected)), check_exact=True)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
