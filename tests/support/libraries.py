"""Comparing a model's import with its own library, without compiling anything."""

from dataclasses import replace

import numpy as np

from treec import importers
from treec.reference import answer
from treec.reference.rows import encode
from treec.verification.compare import differing, tolerance
from treec.verification.sources import open_source
from treec.witness.rows import find_witnesses


def assert_matches_library(source, X=None, dtypes=(np.float32, np.float64), **options):
    """On the rows of X, and on witness rows of each type. Returns the imported model."""
    model = importers.load(source, **options)
    library = open_source(source, model, **options)
    batches = [] if X is None else [encode(model, X)]
    assert all(library.accepts(rows).all() for rows in batches)
    for dtype in dtypes:
        witnesses = find_witnesses(model, dtype, max_splits=500)
        batches.append(witnesses.rows[: None if library.exact else witnesses.ordinary_rows])
    allowed = replace(tolerance(model, exact=library.exact), ties=True)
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
