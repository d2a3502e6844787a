"""One self-contained HTML page. It is built as a tree, so text can never become markup."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, tostring

from swar._common.paths import PathLike, atomic_path
from swar._common.printable import printable

Content = Element | str

# The page needs no script and no other file, so the browser is told to allow neither.
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
STYLE = """
:root { color-scheme: light dark; --line: #8884; --faint: #8881; --accent: #2f7bbf; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 76rem; margin: auto; padding: 1rem; }
h1 { font-size: 1.6rem; margin-bottom: .2rem; }
h2 { font-size: 1.25rem; margin-top: 2.2rem; }
h3, h4 { font-size: 1rem; margin: 1.2rem 0 .3rem; }
h1, h3, h4, p, li, td, th, summary { overflow-wrap: anywhere; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .7rem; text-align: left; border-bottom: 1px solid var(--line); }
thead th { overflow-wrap: normal; }
.number { text-align: right; white-space: nowrap; }
.note { color: color-mix(in srgb, currentColor 68%, transparent); font-size: .88rem; }
"""


def tag(name: str, *contents: Content, **attributes: str) -> Element:
    """An element. `class_` stands for class, and `aria_label` for aria-label."""
    element = Element(
        name,
        {key.rstrip("_").replace("_", "-"): printable(text) for key, text in attributes.items()},
    )
    for content in contents:
        if isinstance(content, Element):
            element.append(content)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(content)
        else:
            element.text = (element.text or "") + printable(content)
    return element


def table(header: Iterable[Element], rows: Iterable[Element]) -> Element:
    """From th and tr elements. It scrolls sideways on a narrow screen."""
    parts = tag("thead", tag("tr", *header)), tag("tbody", *rows)
    return tag("div", tag("table", *parts), class_="scroll")


def write_page(path: PathLike, title: str, body: Iterable[Element], *, style: str = "") -> None:
    """Atomically. `style` is the caller's own CSS, and must hold no user's text."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", STYLE + style),
    )
    page = tag("html", head, tag("body", tag("h1", title), *body), lang="en")
    with atomic_path(path) as temporary:
        temporary.write_text(f"<!DOCTYPE html>\n{markup(page)}\n", encoding="utf-8")


def markup(element: Element) -> str:
    return tostring(element, encoding="unicode", method="html")
