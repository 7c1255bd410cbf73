"""SQLite, DuckDB and PostgreSQL, for running a model's SQL on a pandas frame.

    def test_it(database):  # the fixture runs the test once in each engine
        found = database.predict(treec.load(source).to_ir(), frame)

`databases` is the fixture for a test that chooses: `databases("duckdb").predict(...)`.
For a frame with float32 columns, pass `load(source).for_table(frame).to_ir()` and `X=frame`,
as `treec show --data` does.
Outside pytest, use `with connect("postgresql") as database`.
"""

import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from treec import explain
from treec.inputs.answers import leaf_names, prediction_names, probability_names

ENGINES = ("sqlite", "duckdb", "postgresql")
_ROW_NUMBER = "row number in the test"
_TYPES = {
    "floating": "DOUBLE PRECISION",
    "mixed-integer-float": "DOUBLE PRECISION",
    "empty": "DOUBLE PRECISION",
    "integer": "BIGINT",
    "boolean": "BOOLEAN",
    "decimal": "DECIMAL(18, 6)",
}


class Database:
    def __init__(self, engine, connection):
        self.engine, self.connection = engine, connection

    def predict(self, model, frame, **options):
        """What `source.predict(frame)` should equal. None stands for no prediction."""
        found = self.answers(model, frame, **options).to_numpy()
        return found[:, 0] if len(model.outputs) == 1 else found

    def predict_proba(self, model, frame, **options):
        found = self.answers(model, frame, probabilities=True, **options)
        return found.iloc[:, len(model.outputs) :].to_numpy(float)

    def answers(self, model, frame, *, probabilities=False, types=None, nan=False, **options):
        """The columns that the model's query adds to the frame, in the frame's row order."""
        self.load(frame, types=types, nan=nan)
        query = explain.sql(model, probabilities=probabilities, **options)
        names = prediction_names(model) + (probability_names(model) if probabilities else [])
        names += leaf_names(model) if options.get("leaf") else []
        cursor = self.connection.execute(query)
        rows, heads = cursor.fetchall(), [column[0] for column in cursor.description]
        first = heads.index(_ROW_NUMBER)
        assert [row[first] for row in rows] == list(range(len(frame))), "rows lost or reordered"
        assert len(heads) == first + 1 + frame.shape[1] + len(names)
        found = pd.DataFrame([row[-len(names) :] for row in rows], columns=names, dtype=object)
        return found.infer_objects() if found.notna().all(axis=None) else found

    def load(self, frame, *, types=None, nan=False):
        """Make the frame the table `data`, after a column of row numbers.

        `types` gives some columns' SQL types by name; "ENUM" makes one of the column's labels.
        With `nan`, a gap in a column of floats is stored as NaN, and not as NULL.
        """
        run = self.connection.execute
        run("DROP TABLE IF EXISTS data")
        declared, columns = [f'"{_ROW_NUMBER}" INTEGER'], [range(len(frame))]
        for name, cells in frame.items():
            kind = (types or {}).get(name) or _sql_type(cells)
            keeps_nan = nan and cells.dtype.kind == "f"
            values = [x if keeps_nan or not pd.isna(x) else None for x in cells.tolist()]
            if kind in ("TEXT", "ENUM"):
                values = [x if x is None else str(x) for x in values]
            if kind == "ENUM":
                kind = self._enum(sorted(set(values) - {None}))
            declared.append(_quoted(str(name), '"') + " " + kind)
            columns.append([x.item() if hasattr(x, "item") else x for x in values])
        run(f"CREATE TABLE data ({', '.join(declared)})")
        self._insert(columns)

    def _enum(self, labels):
        if self.engine == "sqlite":
            return "TEXT"
        name, listed = f"enum_{secrets.token_hex(6)}", ", ".join(_quoted(x, "'") for x in labels)
        self.connection.execute(f"CREATE TYPE {name} AS ENUM ({listed})")
        return name

    def _insert(self, columns):
        rows = zip(*columns, strict=True)
        if self.engine == "postgresql":
            with self.connection.cursor().copy("COPY data FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        elif self.engine == "duckdb":  # It inserts single rows slowly, and reads NaN as NULL.
            texts = {
                f"c{place}": pd.Series([x if x is None else str(x) for x in column], dtype=object)
                for place, column in enumerate(columns)
            }
            self.connection.from_df(pd.DataFrame(texts)).insert_into("data")
        else:
            marks = ", ".join("?" * len(columns))
            self.connection.executemany(f"INSERT INTO data VALUES ({marks})", rows)


def _sql_type(cells):
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return _sql_type(cells.cat.categories)
    if str(cells.dtype).lower() == "float32":
        return "REAL"
    return _TYPES.get(pd.api.types.infer_dtype(cells), "TEXT")


def _quoted(text, mark):
    return mark + text.replace(mark, mark * 2) + mark


@contextmanager
def connect(engine):
    if engine == "postgresql":
        psycopg = pytest.importorskip("psycopg")
        with _postgresql_server() as login, psycopg.connect(**login, autocommit=True) as connection:
            yield Database(engine, connection)
    else:
        module = sqlite3 if engine == "sqlite" else pytest.importorskip("duckdb")
        with closing(module.connect(":memory:")) as connection:
            yield Database(engine, connection)


@contextmanager
def _postgresql_server():
    """Start a server of this process's own on loopback, and yield the way to log in to it."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not installed:
        pytest.skip("PostgreSQL's server (Debian's package postgresql) is not installed")
    programs, password = installed[-1].parent, secrets.token_hex()
    owner = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="treec-postgresql-") as folder:
        if owner:
            shutil.chown(folder, owner)
        Path(folder, "password").write_text(password)
        run = partial(subprocess.run, user=owner, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        access = ["--username=treec", "--pwfile=password", "--auth=scram-sha-256"]
        run([programs / "initdb", "data", *access, "--encoding=UTF8", "--no-locale", "--no-sync"])
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        settings = f"-h 127.0.0.1 -p {port} -k '' -F"
        control = [programs / "pg_ctl", "--pgdata=data", "--wait"]
        run([*control, "--log=log", "-o", settings, "start"])
        try:
            yield dict(  # noqa: C408
                host="127.0.0.1", port=port, user="treec", password=password, dbname="postgres"
            )
        finally:
            run([*control, "--mode=immediate", "stop"])
