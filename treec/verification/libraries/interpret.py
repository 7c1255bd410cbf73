"""interpret's explainable boosting machines as references."""

from typing import Any

from treec.importers.common import ImportOptions
from treec.ir import Array, Model
from treec.reference import Answers
from treec.verification.libraries import shapes
from treec.verification.libraries.base import LibraryAdapter


def open_estimator(ebm: Any, model: Model, options: ImportOptions) -> "InterpretAdapter":
    return InterpretAdapter(ebm, model)


class InterpretAdapter(LibraryAdapter):
    def __init__(self, ebm: Any, model: Model) -> None:
        self._ebm, self.model = ebm, model
        self.name = f"interpret {model.provenance.version}"

    def accepts(self, rows: Array) -> Array:
        return shapes.decodable(self.model, rows)

    def predict(self, table: Any, leaves: bool = False) -> Answers:
        ebm, model = self._ebm, self.model
        predictions = shapes.as_table(ebm.predict(table))
        scores = shapes.as_table(ebm._predict_score(table))
        if not model.is_classifier:
            return Answers(predictions, scores, None, None)
        classes = shapes.class_numbers(model, predictions)
        return Answers(classes, scores, ebm.predict_proba(table), None)
