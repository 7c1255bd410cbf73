"""What a frame remembers of the file that it was read from."""

from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

_KEY, _EMPTY_ROW_KEY = "treec", "treec empty row"  # in the frame's `attrs`


class Reading(msgspec.Struct, frozen=True, omit_defaults=True):
    """How one column's cells were read."""

    missing_texts: tuple[str, ...] = ()
    missing_ranges: tuple[tuple[float, float], ...] = ()
    codes: dict[str, int | float | str] = {}  # by label, as an SPSS file stores them
    title: str = ""  # an SPSS file's variable label
    value_titles: tuple[tuple[float, str], ...] = ()  # its value labels, in a column of numbers


def keep_readings(frame: "pd.DataFrame", readings: dict[str, Reading]) -> None:
    """They are kept as text, which pandas need not copy at every operation."""
    if unusual := {name: reading for name, reading in readings.items() if reading != Reading()}:
        frame.attrs[_KEY] = msgspec.json.encode(unusual).decode()


def readings_of(frame: "pd.DataFrame") -> dict[str, Reading]:
    return msgspec.json.decode(frame.attrs.get(_KEY, "{}"), type=dict[str, Reading])


def keep_empty_row(frame: "pd.DataFrame", row_numbers: "np.ndarray") -> None:
    """Remember the first empty row that was passed over. `row_numbers` are those of the others."""
    if row_numbers[-1] - row_numbers[0] >= len(row_numbers):
        follows_gap = row_numbers[1:] > row_numbers[:-1] + 1
        frame.attrs[_EMPTY_ROW_KEY] = int(row_numbers[follows_gap.argmax()]) + 1


def first_empty_row(frame: "pd.DataFrame") -> int | None:
    """Its number in the file, from 1. Between a sensor's samples, such a row is a gap."""
    return frame.attrs.get(_EMPTY_ROW_KEY)
