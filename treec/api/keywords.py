"""A plain error for a mistyped keyword."""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import ParamSpec, TypeVar

from treec.errors import OptionError, naming_missing_extras

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class KeywordError(OptionError, TypeError):
    """A function was given a keyword that it does not take."""


def check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    for keyword in given:
        if keyword not in known:
            close = difflib.get_close_matches(keyword, known, 1)
            remedy = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
            raise KeywordError(f"there is no option {keyword!r}; {remedy}")


def with_checked_keywords(
    function: Callable[_Parameters, _Result],
) -> Callable[_Parameters, _Result]:
    @functools.wraps(function)
    def checking(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        check_keywords(keywords, inspect.signature(function).parameters)
        with naming_missing_extras():
            return function(*arguments, **keywords)

    return checking
