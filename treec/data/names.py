"""Finding columns by name, as forgivingly as is safe."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from itertools import chain, count

from treec.errors import DataError


def normalized(text: str) -> str:
    """Without the differences that cannot be seen: padding, no-break spaces, an accent's form."""
    return unicodedata.normalize("NFC", text.strip().replace("\xa0", " "))


def _unspaced(name: str) -> str:
    """LightGBM turns the spaces in a name into underscores."""
    return unicodedata.normalize("NFC", name).strip().replace(" ", "_")


_FORMS: tuple[Callable[[str], str], ...] = (
    str,
    lambda name: name.replace(" ", "_"),
    str.strip,
    _unspaced,
    lambda name: _unspaced(name).strip("_"),
    lambda name: _unspaced(name).strip("_").casefold(),
)


def match_columns(wanted: Sequence[str], present: Sequence[str]) -> list[int | None]:
    """The place of each wanted name, or None. The closest form of a name wins, exact first."""
    places: list[int | None] = [None] * len(wanted)
    for form in _FORMS:
        open_names = {i: form(wanted[i]) for i, place in enumerate(places) if place is None}
        if not open_names:
            break
        taken = set(places)
        free: dict[str, list[int]] = {}
        for place, name in enumerate(present):
            if place not in taken:
                free.setdefault(form(name), []).append(place)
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
            places[index] = free[key].pop(0)
    return places


def find_columns(wanted: Sequence[str], present: Sequence[str]) -> list[int]:
    """The place of each wanted name; all must be there."""
    places = match_columns(wanted, present)
    absent = [name for name, place in zip(wanted, places, strict=True) if place is None]
    if not absent:
        return [place for place in places if place is not None]
    taken = set(places)
    spare = {name.casefold(): name for place, name in enumerate(present) if place not in taken}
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


def quoted_list(names: Iterable[object], most: int = 6) -> str:
    """A few quoted names on one line, and a count of the rest."""
    quoted = [repr(name[:60] if isinstance(name, str) else name) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
