"""Encoders that turn one text input into several slots of a row."""

from treec.ir.arrays import Record


class TextHash(Record, frozen=True, tag_field="encoder", tag="hash"):
    """CatBoost's 32-bit hash of the text, as its high and low halves, which a float can hold."""

    @property
    def slot_names(self) -> tuple[str, ...]:
        return ("hash high", "hash low")

    def check(self) -> None:
        """Refuse fields that do not fit each other."""


TextEncoder = TextHash
