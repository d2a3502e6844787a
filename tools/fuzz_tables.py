"""Table files for the fuzzer. A CSV file that is read must agree with Python's own parser."""

import csv
import io
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

import swar
from swar._common.notation import SPACES
from swar._common.tables import read_table

PIECES = [
    *(bytes([byte]) for byte in b'"",,;\t\n\n\r\\ .-0\0\xff{}[]:<>'),
    *(text.encode() for text in ("\r\n", "Total", "user", "é", "\ufeff", "1e999", "null", " PM")),
]


def write_tables(folder: Path) -> list[Path]:
    """Simulated rows, in each format."""
    times = pd.date_range("2024-03-10 09:00", periods=6, freq="25h")
    frame = pd.DataFrame({"user": [1, 1, 2, 3, 3, 4], "time": times, "count": 1200.5})
    frame.insert(1, "item", ["tea", "a, b", "é", 'the "big" one', "tea", "007"])
    paths = [folder / f"log.{suffix}" for suffix in ("csv", "txt", "jsonl", "parquet", "xlsx")]
    frame.to_csv(paths[0], index=False)
    frame.to_csv(paths[1], sep=";", decimal=",", date_format="%d/%m/%Y %I:%M %p")
    frame.to_json(paths[2], orient="records", lines=True, date_format="iso")
    frame.to_parquet(paths[3], compression=None)
    frame.to_excel(paths[4], index=False)
    return paths


def damage_table(sound: Path, damaged: Path, generator: np.random.Generator) -> str:
    if sound.suffix != ".xlsx" or generator.random() < 0.2:
        damaged.write_bytes(_edited(sound.read_bytes(), generator, sound.suffix == ".parquet"))
        return "its bytes"
    with zipfile.ZipFile(sound) as source, zipfile.ZipFile(damaged, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(
                name, _edited(content, generator, True) if "sheet1" in name else content
            )
    return "its sheet"


def _edited(content: bytes, generator: np.random.Generator, in_place: bool) -> bytes:
    for _ in range(generator.integers(1, 5)):
        at, piece = generator.integers(len(content) + 1), PIECES[generator.integers(len(PIECES))]
        removed = len(piece) if in_place else generator.choice([0, 0, 1, 1, 4, 40])
        content = content[:at] + piece + content[at + removed :]
    return content


def use_table(path: Path, _: object) -> None:
    if path.suffix == ".csv":
        _compare_with_python(path)
    with suppress(OSError):  # DuckDB's word for Parquet that points past its own end
        swar.read_log(path, time="time", quantity="count")
        swar.read_attributes(path, numeric="count", columns=["user", "time"])
    if path.suffix in (".csv", ".txt"):
        with suppress(ValueError):  # even a sound log is no file of baskets
            swar.read_baskets(path)


def _compare_with_python(path: Path) -> None:
    table = read_table(path, rest="text", sep=",", quote='"', header=False)
    found = pd.DataFrame({name: table.text(name) for name in table.columns}, dtype=object)
    text = path.read_text(encoding="utf-8-sig")
    if ' "' in text or "Total" in text:  # here the reader has rules of its own
        return
    try:
        rows = list(csv.reader(io.StringIO(text), strict=True))
    except csv.Error:
        return
    expected = [_filled(cell.strip(SPACES) for cell in row) for row in rows]
    assert [*map(_filled, found.fillna("").to_numpy())] == [*filter(None, expected)], "misread"


def _filled(cells) -> list[tuple[int, str]]:
    return [(at, cell) for at, cell in enumerate(cells) if cell]
