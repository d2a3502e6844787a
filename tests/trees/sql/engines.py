"""Real databases for the tests. The servers are started on loopback, in folders of their own."""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pytest

HOST = "127.0.0.1"
START_SECONDS = 120
TYPES = {"f8": "DOUBLE PRECISION", "f4": "FLOAT4", "i8": "BIGINT", "b1": "BOOLEAN"}


@dataclass
class Engine:
    """Rows go in as parameters, so that the quoting under test plays no part in loading them."""

    dialect: str
    connection: Any
    marker: str  # of a parameter
    lax_text: str  # a type whose comparisons ignore case, and outer spaces where that can be had
    time: str = "TIMESTAMP"
    has_nan: bool = True
    quote: str = '"'

    def load(self, rows, *, nan=False, types=None):
        """With `nan`, a gap among floats is NaN, where the engine has it, and not NULL."""
        columns = {f"c{at}": rows[name] for at, name in enumerate(rows)}
        kinds = {key: (types or {}).get(v.name) or self._type(v) for key, v in columns.items()}
        cells = [self._cells(column, nan and self.has_nan) for column in columns.values()]
        self._create(kinds, list(zip(range(len(rows)), *cells, strict=True)))
        names = [
            self.quote + name.replace(self.quote, 2 * self.quote) + self.quote for name in rows
        ]
        renamed = ", ".join(f"{key} AS {name}" for key, name in zip(columns, names, strict=True))
        self.source = f"(SELECT place, {renamed} FROM cells) AS named"

    def select(self, expression):
        rows = self.run(f"SELECT {expression}, place FROM {self.source}")
        return np.array([value for value, _ in sorted(rows, key=lambda row: row[1])])

    def run(self, statement, *parameters):
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(statement, *parameters)
            return cursor.fetchall() if cursor.description else None

    def _create(self, kinds, rows):
        columns = ", ".join(f"{key} {kind}" for key, kind in kinds.items())
        row = f"({', '.join([self.marker] * len(rows[0]))})"
        self.run("DROP TABLE IF EXISTS cells")
        self.run(f"CREATE TABLE cells (place INTEGER, {columns})")
        cells = [cell for own in rows for cell in own]
        self.run(f"INSERT INTO cells VALUES {', '.join([row] * len(rows))}", cells)

    def _type(self, column):
        if column.dtype.kind == "M":
            return self.time
        if pd.api.types.infer_dtype(column) == "boolean":
            return "BOOLEAN"
        return TYPES.get(
            f"{column.dtype.kind}{getattr(column.dtype, 'itemsize', 0)}", self.lax_text
        )

    def _cells(self, column, nan):
        if column.dtype.kind == "M":
            column = column.dt.strftime("%Y-%m-%d %H:%M:%S.%f")
        gap = float("nan") if nan and column.dtype.kind == "f" else None
        return [gap if pd.isna(cell) else cell for cell in column.tolist()]


class DuckDB(Engine):
    def _create(self, kinds, rows):
        """Parameters are slow here."""
        import pyarrow as pa

        table = pa.table(list(map(pa.array, zip(*rows, strict=True))), names=["place", *kinds])
        columns = ", ".join(f"{key} {kind}" for key, kind in kinds.items())
        self.connection.execute(f"CREATE OR REPLACE TABLE cells (place INTEGER, {columns})")
        self.connection.from_arrow(table).insert_into("cells")


class Spark(Engine):
    def run(self, statement):
        return self.connection.sql(statement).collect()

    def _create(self, kinds, rows):
        spelled = {"DOUBLE PRECISION": "DOUBLE", "FLOAT4": "FLOAT"}
        casts = []
        for key, kind in kinds.items():
            kind, _, collation = spelled.get(kind, kind).partition(" COLLATE ")
            casts.append(f"CAST({key} AS {kind}) {collation and 'COLLATE'} {collation} AS {key}")
        texts = [[None if cell is None else str(cell) for cell in row] for row in rows]
        frame = self.connection.createDataFrame(
            texts, ", ".join(f"{key} STRING" for key in ("place", *kinds))
        )
        typed = frame.selectExpr("CAST(place AS INT) AS place", *casts)
        typed.localCheckpoint().createOrReplaceTempView("cells")


@contextmanager
def duckdb_engine():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield DuckDB("duckdb", connection, "?", "VARCHAR COLLATE NOCASE.NOACCENT")


@contextmanager
def sqlite_engine():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield Engine("sqlite", connection, "?", "TEXT COLLATE NOCASE", "TEXT", has_nan=False)


@contextmanager
def postgres_engine():
    import pg8000.dbapi

    initdb = _program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    with _folder() as folder:
        _prepare(folder, initdb, f"-D{folder}", "-Utest", "-Atrust", "-EUTF8", "--locale=C", "-N")
        port = _free_port()
        command = [initdb.with_name("postgres"), f"-D{folder}", f"-h{HOST}", f"-p{port}", "-k", ""]

        def connect():
            return pg8000.dbapi.connect("test", HOST, "postgres", port)

        with _served(folder, [*command, "-F"], signal.SIGINT, connect) as connection:
            connection.autocommit = True
            engine = Engine("postgres", connection, "%s", "CITEXT")
            engine.run("CREATE EXTENSION citext")
            yield engine


@contextmanager
def mysql_engine():
    """MariaDB, or MySQL itself if its mysqld comes first on the path."""
    import pymysql

    server = _program("mysqld", "/usr/sbin")
    with _folder() as folder:
        command, port = [server, "--no-defaults", f"--datadir={folder}"], _free_port()
        if server.name == "mariadbd":
            command += ["--skip-grant-tables", "--skip-innodb", "--default-storage-engine=MyISAM"]
        else:
            _prepare(folder, *command, "--initialize-insecure")
            command += ["--mysqlx=OFF"]
        command += [f"--bind-address={HOST}", f"--port={port}", f"--socket={folder}/socket"]

        def connect():
            return pymysql.connect(host=HOST, port=port, user="root", autocommit=True)

        with _served(folder, command, signal.SIGTERM, connect) as connection:
            text = "VARCHAR(99) COLLATE utf8mb4_general_ci"
            engine = Engine("mysql", connection, "%s", text, "DATETIME(6)", False, "`")
            engine.run("CREATE DATABASE test")
            engine.run("USE test")
            yield engine


@contextmanager
def spark_engine():
    from pyspark.sql import SparkSession

    with TemporaryDirectory() as folder:
        settings = {
            "spark.driver.host": HOST,
            "spark.driver.bindAddress": HOST,
            "spark.ui.enabled": "false",
            "spark.sql.warehouse.dir": folder,
            "spark.sql.session.timeZone": "America/New_York",
        }
        with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
            text = "STRING COLLATE UNICODE_CI_AI_RTRIM"
            yield Spark("spark", session, "?", text, "TIMESTAMP_NTZ", quote="`")


ENGINES = {
    "duckdb": duckdb_engine,
    "postgres": postgres_engine,
    "sqlite": sqlite_engine,
    "mysql": mysql_engine,
    "spark": spark_engine,
}


def _program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *map(str, folders)]))
    if not found or os.name != "posix":
        pytest.skip(f"needs {name}")
    return Path(found).resolve()


def _owner():
    """PostgreSQL refuses to run as root."""
    return {"user": "nobody"} if os.geteuid() == 0 else {}


@contextmanager
def _folder():
    with TemporaryDirectory() as folder:
        if _owner():
            shutil.chown(folder, **_owner())
        yield folder


def _prepare(folder, *command):
    subprocess.run(command, check=True, cwd=folder, env={}, **_owner())


def _free_port():
    with socket.create_server((HOST, 0)) as holder:
        return holder.getsockname()[1]


@contextmanager
def _served(folder, command, stop, connect):
    with subprocess.Popen(command, cwd=folder, env={}, **_owner()) as server:
        try:
            with closing(_when_ready(server, connect)) as connection:
                yield connection
        finally:
            server.send_signal(stop)


def _when_ready(server, connect):
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.1)
        assert server.poll() is None, "the server stopped; see its output"
        with suppress(Exception):
            return connect()
    return connect()
