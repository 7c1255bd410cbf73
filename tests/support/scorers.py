"""Running the SPSS syntax that treec writes in PSPP, and its PMML in JPMML."""

import functools
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support import tool

# Java runs in a process of its own, since a test that forks cannot share one with it.
_JPMML = """
import os, pickle, sys
answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
from jpmml_evaluator import make_evaluator
while True:
    try:
        text, records = pickle.load(sys.stdin.buffer)
    except EOFError:
        break
    try:
        evaluator = make_evaluator(text.encode()).verify()
        found = [dict(evaluator.evaluate(record)) for record in records]
    except Exception as error:
        found = str(error)
    pickle.dump(found, answers)
    answers.flush()
"""


class Jpmml:
    def __init__(self):
        tool("java")
        pytest.importorskip("jpmml_evaluator")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([sys.executable, "-c", _JPMML], **pipes)

    def score(self, text, records):
        """Each record's results by name, or the text of JPMML's error."""
        pickle.dump((text, records), self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def close(self):
        self._process.communicate()


@functools.cache
def pmml_schema():
    """PMML 4.4's XML schema, as JPMML carries it."""
    etree, package = pytest.importorskip("lxml.etree"), pytest.importorskip("jpmml_evaluator")
    [jar] = Path(package.__file__).parent.rglob("pmml-model-[0-9]*.jar")
    with zipfile.ZipFile(jar) as archive:
        return etree.XMLSchema(etree.fromstring(archive.read("pmml.xsd")))


def run_pspp(syntax, folder):
    """Run the syntax on the folder's cases.sav. Returns the scored cases and their dictionary."""
    (folder / "score.sps").write_text(syntax, encoding="utf-8")
    (folder / "main.sps").write_text(
        "GET FILE='cases.sav'.\nINSERT FILE='score.sps'.\nSAVE OUTFILE='scored.sav'.\n"
    )
    done = subprocess.run([tool("pspp"), "main.sps"], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", ""), done.stdout[:2000]
    return pytest.importorskip("pyreadstat").read_sav(folder / "scored.sav")
