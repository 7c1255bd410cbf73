"""The differential test that starts from tables: python -m tests.differential --models 1000

Each seed draws a table and fits a model of some library on it. Held-out rows then go to treec by
every way in, and the only judge is the library's own `predict`. Every model meets the ways through
Python and files; the compiled ways and the databases take turns.
"""

import argparse
import collections
import copy
import os
import sqlite3
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("OMP_NUM_THREADS", "1")

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pyarrow as pa
from click.testing import CliRunner

import treec
from tests.support import databases
from tests.support.random_tables import SOURCES, draw_case, in_form
from treec.api.generating import generate_sources, prepare
from treec.cli import main as treec_command
from treec.codegen.options import CodeOptions
from treec.errors import TreecError, TreecWarning
from treec.inputs import encode
from treec.inputs.answers import shape_predictions
from treec.runtime.chip import chip_runner
from treec.runtime.host import run_on_host

TURNS = ("compile", "host C", "chip", "sqlite", "host C", "duckdb", "chip", "postgresql")


class Outcome(NamedTuple):
    way: str
    verdict: str  # "agreed", "agreed otherwise", "both refused", "refused", "warned" or "fault"
    detail: str = ""


def library_answers(source, table):
    """Its predictions and probabilities, or the error that it raises."""
    try:
        with warnings.catch_warnings(action="ignore"):
            table = copy.deepcopy(table)
            predictions = np.ravel(source.predict(table))
            gives_more = hasattr(source, "predict_proba")
            return predictions, source.predict_proba(table) if gives_more else None
    except Exception as error:
        return error


def difference(actual, expected, tolerance):
    """None if they agree. A class may differ only where the library's probabilities tie."""
    (predictions, probabilities), (wanted, wanted_probabilities) = actual, expected
    close = partial(np.isclose, rtol=tolerance, atol=tolerance * 1e-3, equal_nan=True)
    if wanted_probabilities is None:
        same = close(np.ravel(predictions).astype(float), wanted)
    else:
        top = np.sort(wanted_probabilities, axis=1)[:, -2:]
        same = (np.ravel(predictions) == wanted) | (abs(top[:, 0] / top[:, -1] - 1) < 3e-7)
        if probabilities is not None:
            same &= np.isclose(probabilities, wanted_probabilities, 0, tolerance).all(axis=1)
    return None if same.all() else f"{(~same).sum()} rows differ, such as row {same.argmin()}"


def judge(way, ask, expected, tolerance=2e-6, otherwise=None):
    """`otherwise` gives a second answer of the library's, where the way in admits of two."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        try:
            actual = ask()
        except TreecError as error:
            verdict = "both refused" if isinstance(expected, Exception) else "refused"
            return Outcome(way, verdict, str(error))
    if isinstance(expected, Exception):
        return Outcome(way, "fault", f"treec answered, but the library raised {expected!r:.200}")
    if not (found := difference(actual, expected, tolerance)):
        return Outcome(way, "agreed")
    second = otherwise() if otherwise else None
    if isinstance(second, tuple) and not difference(actual, second, tolerance):
        return Outcome(way, "agreed otherwise")
    notes = [str(w.message) for w in heard if w.category is TreecWarning]
    notes = [note for note in notes if "has not seen" not in note]
    return Outcome(way, "warned", f"{found}: {notes[0]}") if notes else Outcome(way, "fault", found)


def as_float64(case, as_text):
    """The library's answers if its user parses a CSV file or records, which have no float32.

    treec gives these where the model does not show that it was fitted on float32.
    """
    singles = case.table.select_dtypes("float32")
    wide = (singles.astype(str) if as_text else singles).astype(np.float64)
    table = case.table.copy()
    table[wide.columns] = wide
    return library_answers(case.source, in_form(table, case.form))


def holds_words(frame):
    return any(isinstance(cell, str) for cell in frame.to_numpy().flat)


def through_python(model, table):
    gives_more = model.to_ir().has_probabilities
    for note in model.notes:  # as `load` gave them
        warnings.warn(note, TreecWarning, stacklevel=1)
    return model.predict(table), model.predict_proba(table) if gives_more else None


def memory_ways(case, model, home, prefix=""):
    """Where the library takes a form itself, its answer for that very object is the one to give."""
    frame, is_pipeline = case.table, "pipeline" in case.kind
    has_labels = any(c.categories or c.encoder for c in model.to_ir().inputs)
    has_labels |= frame.select_dtypes("category").shape[1] > 0
    forms = {case.form: in_form(frame, case.form)}
    if not isinstance(home, Exception):
        forms["pandas"] = frame
        if all(isinstance(name, str) for name in frame):
            forms["polars"] = in_form(frame, "polars")
            forms["arrow"] = pa.Table.from_pandas(frame)
        # In an array of numbers alone, a category is its code.
        if not has_labels or (not is_pipeline and holds_words(frame)):
            forms |= {"array": frame.to_numpy(), "list": frame.to_numpy().tolist()}
    for form, table in forms.items():
        expected = home
        if form != case.form and (is_pipeline or "histogram" in case.kind or not has_labels):
            # scikit-learn reads Arrow as it does Polars, but for the gaps in a dictionary.
            expected = library_answers(case.source, forms["polars"] if form == "arrow" else table)
            if isinstance(expected, Exception):
                continue
        yield judge(prefix + form, partial(through_python, model, table), expected)
    if model.to_ir().named_inputs:
        records = [
            {name: None if pd.isna(cell) else cell for name, cell in reversed(record.items())}
            for record in frame.to_dict("records")
        ]
        judged = partial(judge, expected=home, otherwise=partial(as_float64, case, False))
        yield judged(prefix + "records", partial(through_python, model, records))
        if hasattr(model, "predict_one"):
            yield judged("predict_one", lambda: (list(map(model.predict_one, records)), None))


def through_command(model, table, folder, suffix):
    model.save(folder / "model.json")
    data, output = folder / f"table.{suffix}", folder / "answers.parquet"
    table = table.rename(columns=str)
    if suffix == "csv":
        table.to_csv(data, index=False)
    else:
        table.to_parquet(data)
    gives_more = model.to_ir().has_probabilities
    words = ["predict", folder / "model.json", data, "-o", output, *["--proba"] * gives_more]
    words += ["--header"] if suffix == "csv" else []
    done = CliRunner().invoke(treec_command, list(map(str, words)), catch_exceptions=False)
    if done.exit_code:
        raise TreecError(done.stderr.strip())
    for line in done.stderr.splitlines():
        warnings.warn(line, TreecWarning, stacklevel=1)
    answers = pd.read_parquet(output)
    return answers.pop("prediction").to_numpy(), answers.to_numpy() if gives_more else None


def through_c(model, table, cpu, is_given):
    """With default options, and with or without the table as `--data`."""
    model = model.for_table(table) if is_given else model
    rows = encode(model.to_ir(), table)
    sources = generate_sources(prepare(model, CodeOptions(cpu=cpu), table if is_given else None))
    for text in sources.cautions:
        warnings.warn(text, TreecWarning, stacklevel=1)
    rows = rows.astype(sources.interface.value_dtype)
    if cpu == "host":
        found = run_on_host(sources, rows, ["-O0"])["one row"]
    else:
        found = chip_runner(sources)(rows)
    return shape_predictions(model.to_ir(), found.predictions), found.probabilities


def through_sql(database, model, frame, is_given):
    """With or without the table as `--data`. An engine's error counts as a refusal."""
    form = (model.for_table(frame) if is_given else model).to_ir()
    frame = (
        frame.rename(columns=str)
        if form.named_inputs
        else frame.set_axis(model.feature_names, axis=1)
    )
    options = {"probabilities": form.has_probabilities, "X": frame if is_given else None}
    try:
        found = database.answers(form, frame, **options)
    except (sqlite3.Error, duckdb.Error, psycopg.Error) as error:
        raise TreecError(str(error).splitlines()[0]) from error
    predictions, probabilities = found.iloc[:, 0], found.iloc[:, 1:].to_numpy(float)
    return predictions.to_numpy(), probabilities if form.has_probabilities else None


def try_seed(seed, folder, connect):
    """Yield an Outcome for each way in. `connect` gives a database by its engine's name."""
    case = draw_case(seed)
    table = in_form(case.table, case.form)
    with warnings.catch_warnings(action="ignore"):
        model, home = treec.load(case.source), library_answers(case.source, table)
    outcomes = list(memory_ways(case, model, home))
    yield from outcomes
    in_files, parsed = (
        partial(through_command, model, case.table, folder),
        partial(as_float64, case, True),
    )
    in_pandas = partial(library_answers, case.source, case.table)
    yield judge("csv", partial(in_files, "csv"), home, otherwise=parsed)
    yield judge("parquet", partial(in_files, "parquet"), home, otherwise=in_pandas)
    lap, place = divmod(seed // len(SOURCES) + seed % len(SOURCES), len(TURNS))
    turn = TURNS[place]
    if turn == "compile":
        fast = treec.compile(model, "auto" if lap % 4 == 3 or model.to_ir().blends else "branches")
        yield from memory_ways(case, fast, home, "compiled ")
    elif "refused" in outcomes[0].verdict:
        return  # C and SQL cannot raise
    elif turn in ("host C", "chip"):
        cpu, is_given = "cortex-m0" if turn == "chip" else "host", place > len(TURNS) // 2 - 1
        way = f"{turn} with data" if is_given else turn
        yield judge(
            way,
            partial(through_c, model, table, cpu, is_given),
            home,
            3e-5,
            None if is_given else parsed,
        )
    else:
        is_given = lap % 2 == 1
        ask = partial(through_sql, connect(turn), model, case.table, is_given)
        yield judge(f"{turn} with data" if is_given else turn, ask, home, 3e-5, in_pandas)


def soak(seeds, folder):
    """Print all but the agreements, and count the verdicts of each way."""
    counts = collections.defaultdict(collections.Counter)
    with ExitStack() as stack:
        connect = cache(lambda engine: stack.enter_context(databases.connect(engine)))
        for seed in seeds:
            about = f"seed {seed} ({list(SOURCES)[seed % len(SOURCES)]})"
            try:
                for way, verdict, detail in try_seed(seed, folder, connect):
                    counts[way][verdict] += 1
                    if verdict in ("refused", "warned", "fault"):
                        print(f"{about}, {way}: {verdict}: {detail}", flush=True)
            except Exception:
                counts["any"]["fault"] += 1
                print(f"{about}: fault: {traceback.format_exc(limit=-2)}", flush=True)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments, start = parser.parse_args(), time.perf_counter()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.models)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TREEC_CACHE"] = str(Path(folder, "cache"))
        counts = soak(seeds, Path(folder))
    print(pd.DataFrame(counts).T.fillna(0).astype(int).sort_index().to_string())
    print(f"{len(seeds):,} models in {time.perf_counter() - start:.0f} s")
    return any(verdicts["fault"] for verdicts in counts.values())


if __name__ == "__main__":
    sys.exit(main())
