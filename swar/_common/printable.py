"""Users' text as it may be shown: on a terminal, in a plot or on a page."""

import re

# Control characters but the line break, the marks that reverse the text around them, and what
# UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """`text` with each character that would act, and not show, spelled as Python spells it."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
