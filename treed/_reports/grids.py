"""Tables in HTML. Their style is inline, so that a notebook shows them as the page does."""

from collections.abc import Collection, Mapping, Sequence
from xml.etree.ElementTree import Element

from swar._common.html_page import Content, markup, table, tag

CELL = "padding: .25em .7em; vertical-align: middle; "
WORDS = CELL + "text-align: left; min-width: 8em"
UNBROKEN = "; white-space: nowrap"
NUMBER = CELL + "text-align: right" + UNBROKEN
BAR_EMS = 5


def grid(columns: Mapping[str, Sequence[Content]], words: Collection[str]) -> Element:
    """Every column but those of `words` is flush right."""
    styles = [WORDS if name in words else NUMBER for name in columns]
    rows = (
        tag("tr", *(tag("td", cell, style=own) for cell, own in zip(row, styles, strict=True)))
        for row in zip(*columns.values(), strict=True)
    )
    header = (
        tag("th", name, style=own.removesuffix(UNBROKEN))
        for name, own in zip(columns, styles, strict=True)
    )
    return table(header, rows)


def facts_grid(facts: Mapping[str, str]) -> Element:
    rows = (
        tag("tr", tag("th", name, style=WORDS), tag("td", fact, style=WORDS))
        for name, fact in facts.items()
    )
    return tag("table", tag("tbody", *rows))


def bar(value: float, low: float, high: float) -> Element:
    """From 0 to `value`, on an axis that holds 0, `low` and `high`."""
    low, high = min(low, 0), max(high, 0)
    unit = BAR_EMS / ((high - low) or 1)
    place = f"margin-left: {(min(value, 0) - low) * unit:.2f}em; width: {abs(value) * unit:.2f}em"
    color = "#0072b2" if value >= 0 else "#d55e00"
    filled = tag("div", style=f"{place}; height: .7em; background: {color}")
    return tag("div", filled, style=f"width: {BAR_EMS}em")


def remark(text: str) -> Element:
    return tag("p", text, style="opacity: .72; font-size: .88em; max-width: 70em")


def for_notebook(element: Element) -> str:
    """The classes keep MathJax from reading a formula between two dollar signs in names."""
    return markup(tag("div", element, class_="tex2jax_ignore mathjax_ignore"))
