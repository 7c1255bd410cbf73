"""Comparing a model's import with its own library, without compiling anything."""

import numpy as np

import treec
from treec import importers
from treec.inputs import encode
from treec.reference import answer
from treec.runtime.model import LoadOptions
from treec.verification.compare import differing, library_tolerance
from treec.verification.libraries import open_library
from treec.witness.rows import find_witnesses


def assert_matches_library(source, X=None, row_types=(np.float32, np.float64), **options):
    """On the rows of X, and on witness rows of each type. Returns the imported model."""
    model = importers.load(source, **options)
    library = open_library(source, model, LoadOptions(**options))
    batches = [] if X is None else [encode(model, X)]
    assert all(library.accepts(rows).all() for rows in batches)
    for dtype in row_types:
        witnesses = find_witnesses(model, dtype, max_splits=500)
        batches.append(witnesses.rows[: None if library.exact else witnesses.ordinary_rows])
    allowed = library_tolerance(model, library.exact)
    for rows in batches:
        rows = rows[library.accepts(rows)]
        assert len(rows), "the library takes none of the rows"
        theirs, ours = library.answer(rows), answer(model, rows, leaves=True)
        for kind, wrong in differing(model, theirs, ours, allowed).items():
            row = wrong.argmax()
            assert not wrong.any(), (
                f"{kind} differ on {wrong.sum()} of {len(rows)} {rows.dtype} rows, such as "
                f"{rows[row].tolist()}: {getattr(theirs, kind)[row].tolist()} in {library.name}, "
                f"{getattr(ours, kind)[row].tolist()} in treec"
            )
    return model


def assert_predicts_alike(estimator, X):
    """Through the public interface: the same labels or values, for the user's own table."""
    model = treec.load(estimator)
    if not hasattr(estimator, "predict_proba"):
        np.testing.assert_allclose(model.predict(X), estimator.predict(X), rtol=1e-6)
        return model
    np.testing.assert_array_equal(model.predict(X), estimator.predict(X))
    np.testing.assert_allclose(model.predict_proba(X), estimator.predict_proba(X), atol=1e-6)
    return model


def blobs(rows=120, columns=3, classes=2):
    """A small numeric table, and classes that depend on all of its columns."""
    X = np.random.default_rng(0).normal(size=(rows, columns))
    return X, np.sin(2 * X).sum(axis=1).argsort().argsort() * classes // rows
