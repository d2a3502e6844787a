"""Parquet and JSON, whose values have types."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np

from swar._common.database import DatabaseError, exact_file, sql_text
from swar._common.tables.source import INTEGER, NUMBER, TIME, Source, marked

PLAIN_TYPES = {
    **dict.fromkeys(["DOUBLE", "FLOAT", "DECIMAL"], NUMBER),
    **dict.fromkeys(["TINYINT", "SMALLINT", "INTEGER", "BIGINT"], INTEGER),
    **dict.fromkeys(["DATE", "TIMESTAMP"], TIME),
}
NESTED = ("LIST", "STRUCT", "MAP")
DECODERS: dict[str, Any] = {"DOUBLE": float, "FLOAT": np.float32, "DECIMAL": Decimal}
JSON_ADVICE = 'each row must be one JSON object, as to_json(orient="records") writes it'


class Parquet(Source):
    def open(self, wanted: list[str]) -> None:
        self.path.open("rb").close()  # a missing file gets Python's usual error
        file = exact_file(self.path)
        files = ", ".join([file, *map(exact_file, self.more)])
        self.rows = f"read_parquet([{files}], hive_partitioning=false)"
        described = [kind for _, kind, *_ in self.database.run(f"DESCRIBE FROM {self.rows}")]
        self.sql_types = [
            "LIST" if kind[-1] == "]" else re.split(r"[ _(]", kind)[0] for kind in described
        ]
        self.types = [PLAIN_TYPES.get(kind.removeprefix("U")) for kind in self.sql_types]
        # DuckDB renames a column whose name differs from another's only in case.
        schema = self.database.run(f"SELECT name, num_children FROM parquet_schema({file})")
        nested = 0
        for name, children in schema[1:]:
            self.names += [] if nested else [name.strip()]
            nested = max(nested - 1, 0) + (children or 0)

    def text(self, at: int) -> str:
        return f"to_json(#{at + 1})" if self.sql_types[at] in NESTED else f"#{at + 1}"

    def decoded(self, at: int, texts: list[str]) -> list[Any]:
        decode = json.loads if self.sql_types[at] in NESTED else DECODERS.get(self.sql_types[at])
        return [text and decode(text) for text in texts] if decode else texts

    def plain(self, positions: list[int], kind: str, decimal: str | None) -> str:
        value = "epoch_us(#{0})" if kind == TIME else "#{0}"
        converted = marked(value, "#{0} IS NULL", kind)
        return f"[{', '.join(converted.format(at + 1) for at in positions)}]"


class Json(Source):
    """Values are taken as written, since DuckDB's own typing guesses at dates."""

    options = ("encoding", "skip")

    def open(self, wanted: list[str]) -> None:
        file = exact_file(self.copied(self.path, self.notation.skip))
        objects = f"read_json_objects({file}, format='auto', hive_partitioning=false)"
        try:
            layouts = self.database.run(
                f"""SELECT json_type(json) = 'OBJECT', json_keys(json), count(), first(json)
                    FROM (SELECT json, row_number() OVER () AS line FROM {objects})
                    GROUP BY ALL ORDER BY min(line)"""
            )
        except DatabaseError as error:
            raise DatabaseError(f"{error}; {JSON_ADVICE}") from error
        for is_object, _, count, text in layouts:
            is_lone = is_object and count == len(layouts) == 1
            if not is_object or (
                is_lone and {*map(type, json.loads(text).values())} <= {dict, list}
            ):
                raise DatabaseError(f"it holds {text[:80]}, but {JSON_ADVICE}")
        keys = list(dict.fromkeys(key for _, keys, _, _ in layouts for key in keys))
        self.names = [key.strip() for key in keys]
        self.sample = [list(map(json.loads(text).get, keys)) for *_, text in layouts[:1]]
        pointers = (sql_text("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
        self.rows = f"(SELECT json_extract(json, [{', '.join(pointers)}]) AS cells FROM {objects})"

    def text(self, at: int) -> str:
        return f"nullif(cells[{at + 1}]::VARCHAR, 'null')"  # so that gaps sort first

    def cells(self, positions: Iterable[int]) -> str:
        return ", ".join(f"(cells[{at + 1}] ->> '$')" for at in positions)

    def decoded(self, at: int, texts: list[str]) -> list[Any]:
        return list(json.loads(f"[{','.join(text or 'null' for text in texts)}]"))
