"""What must hold for any file: it is refused in one line, or it predicts and becomes C."""

import warnings

import numpy as np

from treec import importers
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.errors import TreecError
from treec.reference import answer

_CELLS = [0, 1, 2, -1.5, 70000, np.nan, np.inf]
_MOST_SLOTS = 10_000  # wider models are sound, but would use up the time


def examine(path, backend=None):
    """The model's C if a back end is given; None if the file is refused. Faults raise."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        try:
            model = importers.load(path)
            if model.slot_count + model.score_count > _MOST_SLOTS:
                return None
            answer(model, np.resize(_CELLS, (5, model.slot_count)), leaves=True)
            return model, backend and generate(model, CodeOptions(backend=backend))
        except TreecError as error:
            assert len(str(error).splitlines()) == 1, f"the message is not one line: {error!r}"
            return None
