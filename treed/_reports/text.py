"""Names and figures as text for people."""

import html
import re
import textwrap
from typing import Any

import numpy as np

from treed._arrays import Floats
from treed._data.columns import SECONDS_A_DAY
from treed._data.schema import Schema

WIDTH = 100  # of running text
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
LONGEST_TERM = 60


class Summary(str):
    """Text that shows without quotes at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self)}</pre>"


def shortened(text: str, longest: int) -> str:
    """`text` on one line of limited length."""
    text = CONTROL_CHARACTER.sub(" ", text)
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


def section(title: str, body: str, note: str = "") -> str:
    return "\n".join(filter(None, [title, "-" * len(title), body, textwrap.fill(note, WIDTH)]))


def aligned(columns: dict[str, list[str]], left: str) -> str:
    """A table with every column but `left` flush right."""
    padded = []
    for name, cells in columns.items():
        width = max(map(len, [name, *cells]))
        padded.append(
            [(str.ljust if name == left else str.rjust)(c, width) for c in [name, *cells]]
        )
    return "\n".join("  ".join(row) for row in zip(*padded, strict=True))


def model_section(title: str, schema: Schema, facts: dict[str, str | None]) -> str:
    """A summary's opening: what is modelled, then those of `facts` that are given."""
    design = schema.design
    facts = {
        "Family": str(schema.family),
        "Classes": ", ".join(map(str, schema.labels)),
        "Exposure": None if design.exposure is None else design.names[design.exposure],
        "Offset": None if design.offset is None else design.names[design.offset],
        **facts,
    }
    lines = [f"{name + ':':<13}{fact}" for name, fact in facts.items() if fact]
    return section(f"{title} of {schema.response_name}", "\n".join(lines))
