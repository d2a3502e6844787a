"""Reading an HTML page, as it is written and as Chromium has it."""

import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes).keys()

    def handle_data(self, text):
        self.texts.append(text)


def in_chromium(path):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom"
    command = ["chromium", *flags.split(), f"--user-data-dir={path.parent / 'profile'}"]
    shown = subprocess.run(
        [*command, "--host-resolver-rules=MAP * ~NOTFOUND", path.as_uri()],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        check=True,
        env={"PATH": os.environ["PATH"], "HOME": str(path.parent)},  # without a preloaded sanitizer
    )
    return shown.stdout
