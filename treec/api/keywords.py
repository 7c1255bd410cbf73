"""The keywords of the public functions: a plain error for a mistyped one, and records of them."""

import difflib
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import ParamSpec, TypeVar

from treec.errors import OptionError, naming_missing_extras

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class KeywordError(OptionError, TypeError):
    """A function was given a keyword that it does not take."""


def with_checked_keywords(
    function: Callable[_Parameters, _Result],
) -> Callable[_Parameters, _Result]:
    """Give a public function one-line errors for an unknown keyword and a missing extra."""
    known = inspect.signature(function).parameters

    @functools.wraps(function)
    def checking(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        for keyword in keywords:
            if keyword not in known:
                close = difflib.get_close_matches(keyword, known, 1)
                remedy = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
                raise KeywordError(f"there is no option {keyword!r}; {remedy}")
        with naming_missing_extras():
            return function(*arguments, **keywords)

    return checking


def gather(record: Callable[..., _Result], arguments: Mapping[str, object]) -> _Result:
    """A dataclass, filled from those of a function's `locals()` that have its fields' names."""
    names = inspect.signature(record).parameters
    return record(**{name: arguments[name] for name in names if name in arguments})
