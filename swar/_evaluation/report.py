"""A contest as one HTML page: the metrics by fold, and a few users' lists with their reasons."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from swar._common.html_page import table, tag, write_page
from swar._common.paths import PathLike
from swar._data.interactions import as_interactions
from swar._data.log import Log
from swar._data.times import is_dated
from swar._evaluation.contest import SAMPLE_REASONS, Contest, Verdict, by_user, margin, summary
from swar._evaluation.folds import Fold
from swar._evaluation.metrics import Metric
from swar._scoring.antecedents import as_text

SAMPLE_USERS, OPEN_USERS = 8, 3
EVENTS_SHOWN = 12
LEVEL = 0.95
STYLE = """
.track { position: relative; width: 14rem; height: .9rem; background: var(--faint); }
.track span { position: absolute; top: 0; bottom: 0; background: var(--accent); }
.track .span { opacity: .35; }
.track .mean { width: 2px; margin-left: -1px; }
tr.first > * { border-top: 2px solid var(--line); }
details { border: 1px solid var(--line); border-radius: 6px; margin: .8rem 0; padding: .5rem 1rem; }
summary { cursor: pointer; font-weight: 600; }
.columns { display: grid; grid-template-columns: repeat(auto-fill, minmax(16rem, 1fr)); }
.columns > div { padding-right: 1.2rem; }
ol, ul { margin: 0 0 .6rem; padding-left: 1.8rem; }
.hit { background: #2a9d5c33; }
"""

Rounds = list[dict[Any, Verdict]]


def write_report(
    path: PathLike, title: str, contest: Contest, folds: list[Fold], rounds: Rounds
) -> None:
    """The last round must have its samples."""
    baseline = next(iter(contest.models))
    seen = "left out of" if contest.exclude_seen else "kept in"
    about = (
        f"Intervals are {LEVEL:.0%} t intervals over users. A difference is from {baseline}, on "
        f"the same users. Items that a user had already taken are {seen} the lists and the truth."
    )
    body = [
        tag("p", about, class_="note"),
        tag("h2", "Folds"),
        _fold_table(folds, rounds, baseline),
    ]
    body.append(tag("h2", "Metrics"))
    for metric in contest.metrics:
        body += [tag("h3", metric.name), _metric_table(metric, rounds, baseline)]
    about = "From the last fold, spread evenly over its test users. A ✓ marks a held-out item."
    body += [tag("h2", "Sample users"), tag("p", about, class_="note")]
    write_page(path, title, [*body, *_user_cards(folds[-1], rounds[-1])], style=STYLE)


def _number(text: str, cell: str = "td") -> Element:
    return tag(cell, text, class_="number")


def _fold_table(folds: list[Fold], rounds: Rounds, baseline: Any) -> Element:
    rows = []
    for number, (fold, verdicts) in enumerate(zip(folds, rounds, strict=True), 1):
        verdict, times = verdicts[baseline], fold.test.time
        counts = len(fold.train), len(fold.test), len(verdict.users), verdict.cold_users
        period = "" if times is None else f"{_time(times.min())} to {_time(times.max())}"
        cells = [_number(f"{count:,}") for count in counts]
        rows.append(tag("tr", tag("td", str(number)), *cells, tag("td", period)))
    names = ("Training rows", "Test rows", "Test users", "Cold users")
    header = [tag("th", "Fold"), *(_number(name, "th") for name in names), tag("th", "Test times")]
    return table(header, rows)


def _time(time: Any) -> str:
    return str(np.datetime_as_string(time, "auto") if is_dated(time) else time)


def _metric_table(metric: Metric, rounds: Rounds, baseline: Any) -> Element:
    groups = {str(number): [verdicts] for number, verdicts in enumerate(rounds, 1)}
    if rounds[1:]:
        groups["All"] = rounds
    figures = {
        (fold, name): _figures(metric, group, name, baseline)
        for fold, group in groups.items()
        for name in rounds[0]
    }
    top = max(mean + np.nan_to_num(spread) for mean, spread, *_ in figures.values()) or 1
    rows = []
    for (fold, name), (mean, spread, gain, gain_spread) in figures.items():
        is_first = name == baseline
        rows.append(
            tag(
                "tr",
                tag("td", fold if is_first else ""),
                tag("td", str(name)),
                _number(f"{mean:.4f}"),
                _number(_interval(mean, spread, "")),
                tag("td", _bar(mean / top, np.nan_to_num(spread) / top)),
                _number("" if is_first else f"{gain:+.4f}"),
                _number("" if is_first else _interval(gain, gain_spread, "+")),
                class_="first" if is_first else "",
            )
        )
    names = ("Mean", "Interval", "", "Difference", "Its interval")
    return table([tag("th", "Fold"), tag("th", "Model"), *(_number(n, "th") for n in names)], rows)


def _figures(metric: Metric, rounds: Rounds, name: Any, baseline: Any) -> tuple[float, ...]:
    """The mean and the gain over the baseline, each with half of its interval, or NaN."""
    own, others = ([verdicts[each] for verdicts in rounds] for each in (name, baseline))
    mean, base = (summary(verdicts, [metric])[metric.name] for verdicts in (own, others))
    if not metric.is_per_user:
        return mean, np.nan, mean - base, np.nan
    values = by_user(own, metric)
    gains = values - by_user(others, metric)
    return mean, margin(values, own, LEVEL), mean - base, margin(gains, own, LEVEL)


def _interval(mean: float, spread: float, sign: str) -> str:
    return "" if np.isnan(spread) else f"{mean - spread:{sign}.4f} to {mean + spread:{sign}.4f}"


def _bar(mean: float, spread: float) -> Element:
    low = max(mean - spread, 0)
    span = tag("span", class_="span", style=f"left: {low:.1%}; width: {mean + spread - low:.1%}")
    return tag("div", span, tag("span", class_="mean", style=f"left: {mean:.1%}"), class_="track")


def _user_cards(fold: Fold, verdicts: dict[Any, Verdict]) -> Iterator[Element]:
    samples = {name: as_text(verdict.sample) for name, verdict in verdicts.items()}
    users = next(iter(verdicts.values())).sampled_users(SAMPLE_USERS)
    labels: dict[Any, str] = {}
    for log in filter(None, (fold.test, fold.recent, fold.train)):
        if (texts := log.item_labels()) is not None:
            labels |= {k: v for k, v in zip(log.item.ids.values.tolist(), texts, strict=True) if v}
    history = pd.concat([_rows_of(log, users) for log in filter(None, (fold.train, fold.recent))])
    truth = _rows_of(fold.test, users).drop_duplicates(["user", "item"])
    for place, user in enumerate(users.tolist()):
        past, later = history[history["user"] == user], truth[truth["user"] == user]
        own = tag(
            "div",
            *_events("History, latest first", past[::-1], labels),
            *_events("Held out", later, labels),
        )
        lists = [
            _list(str(name), sample[sample["user"] == user], set(later["item"]), labels)
            for name, sample in samples.items()
        ]
        columns = tag("div", own, *lists, class_="columns")
        state = {"open": ""} if place < OPEN_USERS else {}
        yield tag("details", tag("summary", f"User {user}"), columns, **state)


def _rows_of(log: Log, users: np.ndarray) -> pd.DataFrame:
    rows = as_interactions(log.select(log.user.is_in(users))).to_frame()
    return rows.sort_values("time", kind="stable") if "time" in rows else rows


def _events(title: str, rows: pd.DataFrame, labels: dict[Any, str]) -> list[Element]:
    entries = []
    for row in rows[:EVENTS_SHOWN].to_dict("records"):
        event = f" {row['event']}" if pd.notna(row.get("event")) else ""
        name = str(labels.get(row["item"], row["item"]))
        entries.append(tag("li", name, tag("span", event, class_="note")))
    if len(rows) > EVENTS_SHOWN or not len(rows):
        rest = f"and {len(rows) - EVENTS_SHOWN:,} more" if len(rows) else "none"
        entries.append(tag("li", rest, class_="note"))
    return [tag("h4", title), tag("ul", *entries)]


def _list(title: str, rows: pd.DataFrame, truth: set[Any], labels: dict[Any, str]) -> Element:
    entries = []
    for row in rows.to_dict("records"):
        is_hit = row["item"] in truth
        name = str(labels.get(row["item"], row["item"])) + " ✓" * is_hit
        reasons = (_reason(row, place) for place in range(1, SAMPLE_REASONS + 1))
        notes = [tag("div", reason, class_="note") for reason in reasons if reason]
        entries.append(tag("li", name, *notes, class_="hit" if is_hit else ""))
    return tag("div", tag("h4", title), tag("ol", *entries))


def _reason(row: dict[str, Any], place: int) -> str:
    share, source = row.get(f"share_{place}"), row.get(f"reason_source_{place}", "rule")
    if pd.isna(share):
        return "popular" if place == 1 and row.get("score") == 0 else ""
    label = row.get(f"reason_label_{place}")
    origin = label if pd.notna(label) else row[f"reason_{place}"]
    if source == "repeat":
        return f"{share:.0%} taken before"
    if source == "rule":
        return f"{share:.0%} from {origin}"
    return f"{share:.0%} {source.removeprefix('attribute: ')}, as {origin}"
