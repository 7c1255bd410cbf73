"""Finding columns by name, as forgivingly as is safe."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Sequence
from itertools import chain, count

from treec.errors import DataError
from treec.wording import quoted_list


def _unspaced(name: str) -> str:
    """LightGBM turns the spaces in a name into underscores."""
    return unicodedata.normalize("NFC", name).strip().replace(" ", "_")


_NAME_FORMS: tuple[Callable[[str], str], ...] = (
    str,
    lambda name: name.replace(" ", "_"),
    str.strip,
    _unspaced,
    lambda name: _unspaced(name).strip("_"),
    lambda name: _unspaced(name).strip("_").casefold(),
)


def match_columns(wanted: Sequence[str], present: Sequence[str]) -> list[int | None]:
    """The position of each wanted name, or None. The closest form of a name wins, exact first."""
    positions: list[int | None] = [None] * len(wanted)
    for form in _NAME_FORMS:
        open_names = {
            i: form(wanted[i]) for i, position in enumerate(positions) if position is None
        }
        if not open_names:
            break
        taken = set(positions)
        free: dict[str, list[int]] = {}
        for position, name in enumerate(present):
            if position not in taken:
                free.setdefault(form(name), []).append(position)
        claims = Counter(open_names.values())
        for index, key in open_names.items():
            if key not in free:
                continue
            if len(free[key]) != claims[key] or (claims[key] > 1 and form is not str):
                rivals = [wanted[i] for i, other in open_names.items() if other == key]
                raise DataError(
                    f"cannot tell how {quoted_list(present[p] for p in free[key])} in the table "
                    f"should match {quoted_list(rivals)}; give each column its exact name, once"
                )
            claims[key] -= 1
            positions[index] = free[key].pop(0)
    return positions


def find_columns(wanted: Sequence[str], present: Sequence[str]) -> list[int]:
    """The position of each wanted name; all must be there."""
    positions = match_columns(wanted, present)
    absent = [name for name, position in zip(wanted, positions, strict=True) if position is None]
    if not absent:
        return [position for position in positions if position is not None]
    taken = set(positions)
    spare = {
        name.casefold(): name for position, name in enumerate(present) if position not in taken
    }
    near = difflib.get_close_matches(absent[0].casefold(), spare, 1)
    hint = (
        f"did you mean {spare[near[0]]!r}?" if near else f"its columns are {quoted_list(present)}"
    )
    noun = "column" if len(absent) == 1 else "columns"
    raise DataError(f"the table has no {noun} {quoted_list(absent)}; {hint}")


def unique_name(name: str, taken: Container[str]) -> str:
    """The name, with a number after it if it is taken."""
    choices = chain([name], (f"{name} ({number})" for number in count(2)))
    return next(choice for choice in choices if choice not in taken)
