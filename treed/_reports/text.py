"""Names and figures as text for people."""

import textwrap
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from swar._common.html_page import tag
from swar._common.printable import printable
from treed._arrays import Floats
from treed._data.columns import SECONDS_A_DAY
from treed._data.schema import Schema
from treed._reports.grids import facts_grid, for_notebook, grid, remark

WIDTH = 100  # of running text
LONGEST_TERM = 60


class Laid(str):
    """Plain text that also has a form in HTML."""

    element: Element


class Section(Laid):
    caution: str  # what a reviewer's page says of it among its warnings, if anything


class Summary(str):
    """Text that shows without quotes at a prompt, and as headings and tables in a notebook."""

    sections: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return for_notebook(summary_html(self))


def summary_of(sections: Iterable[str]) -> Summary:
    """Of those that are not empty."""
    kept = tuple(filter(None, sections))
    summary = Summary(printable("\n\n".join(kept)))
    summary.sections = kept
    return summary


def summary_html(summary: Summary) -> Element:
    return tag("div", *map(_as_html, summary.sections or [summary]))


def laid(text: str, element: Element) -> Laid:
    both = Laid(text)
    both.element = element
    return both


def _as_html(text: str) -> Element:
    return text.element if isinstance(text, Laid) else tag("pre", text, style="overflow-x: auto")


def shortened(text: str, longest: int) -> str:
    """`text` on one line of limited length."""
    text = printable(text).replace("\n", " ")
    return text if len(text) <= longest else text[: longest - 1] + "…"


def figure(number: float) -> str:
    """Three significant digits, and all the digits of a whole part that is not huge."""
    return f"{number:,.0f}" if 100 <= abs(number) < 1e15 else f"{number:.3g}"


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0995 else f"{100 * share:.2g}%"


def counted(count: float, noun: str, plural: str | None = None) -> str:
    return f"{figure(count)} {noun if count == 1 else plural or noun + 's'}"


def as_counts(weights: Floats) -> Any:
    """Integers, unless some weight is a fraction."""
    return weights if (weights % 1).any() else weights.astype(np.int64)


def number_text(number: float) -> str:
    """Every digit that reading the number back needs, and no more."""
    return repr(float(number)).removesuffix(".0")


def time_text(days: float) -> str:
    moment = np.datetime64(round(days * SECONDS_A_DAY), "s")
    return repr(str(moment).removesuffix("T00:00:00").replace("T", " "))


def response_name(schema: Schema, of_class: int = -1, *, per_exposure: bool = True) -> str:
    """What a prediction is."""
    if schema.classes is not None:
        if is_event(schema) and of_class != 0:
            return f"P({schema.response_name})"
        return f"P({schema.response_name} = {schema.classes[of_class]})"
    if schema.design.trials is not None and schema.family.counts_successes:
        return f"{schema.response_name} as a share of {schema.design.names[schema.design.trials]}"
    if schema.design.exposure is None or not per_exposure:
        return f"mean {schema.response_name}"
    return f"{schema.response_name} per unit of {schema.design.names[schema.design.exposure]}"


def is_event(schema: Schema) -> bool:
    """Whether the classes are 0 and 1, or False and True, which say less than the column's name."""
    return schema.classes is not None and schema.classes.tolist() == [0, 1]


def _ratios(log_ratios: Floats) -> list[str]:
    """With enough decimals to tell the first from 1."""
    decimals = 3 if abs(log_ratios[0]) < 0.05 else 2
    with np.errstate(over="ignore"):
        return [f"{x:.{decimals}f}" if 0.1 <= x < 10 else figure(x) for x in np.exp(log_ratios)]


def effect_texts(schema: Schema, effects: Floats) -> list[str]:
    """Effects on the link scale, as ratios where it is an exponent."""
    return _ratios(effects) if schema.link.is_exponent else list(map(figure, effects))


def section(title: str, body: str, note: str = "", *, caution: str = "") -> Section:
    title = shortened(title, 2 * WIDTH)
    lines = [title, "-" * len(title), body, textwrap.fill(printable(note), WIDTH)]
    whole = Section("\n".join(filter(None, lines)))
    parts = [_as_html(body), remark(note)] if body else [tag("p", note)]
    whole.element = tag("div", tag("h4", title), *parts[: 1 + bool(note)])
    whole.caution = caution
    return whole


def aligned(columns: dict[str, list[str]], left: str) -> str:
    """A table with every column but `left` flush right."""
    padded = []
    for name, cells in columns.items():
        width = max(map(len, [name, *cells]))
        padded.append(
            [(str.ljust if name == left else str.rjust)(c, width) for c in [name, *cells]]
        )
    text = "\n".join("  ".join(row) for row in zip(*padded, strict=True))
    return laid(text, grid(columns, [left]))


def model_section(title: str, schema: Schema, facts: dict[str, str | None]) -> str:
    """A summary's opening: what is modelled, and the `facts` that are given. Its note warns."""
    design = schema.design
    facts = {
        "Family": str(schema.family),
        "Classes": ", ".join(map(str, schema.labels)),
        "Exposure": None if design.exposure is None else design.names[design.exposure],
        "Offset": None if design.offset is None else design.names[design.offset],
        "Trials": None if design.trials is None else design.names[design.trials],
        **facts,
    }
    given = {name: fact.replace("\n", " ") for name, fact in facts.items() if fact}
    lines = "\n".join(f"{name + ':':<13}{fact}" for name, fact in given.items())
    sets = (
        " and ".join(shortened(design.names[at], LONGEST_TERM) for at in group)
        for group in design.collinear
    )
    note = (
        f"These columns are collinear: {'; '.join(sets)}. The fit cannot tell their effects apart "
        "and shares them out, so read them together, or drop one of each set."
        if design.collinear
        else ""
    )
    body = laid(lines, facts_grid(given))
    return section(f"{title} of {schema.response_name}", body, note, caution=note)
