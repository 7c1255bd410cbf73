"""The keywords of the public functions: their real signatures, and a plain error for a typo."""

import difflib
import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar, get_args

from treec.errors import OptionError, naming_missing_extras

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class KeywordError(OptionError, TypeError):
    """A function was given a keyword that it does not take."""


def with_checked_keywords(
    function: Callable[_Parameters, _Result],
) -> Callable[_Parameters, _Result]:
    """Give a public function one-line errors for an unknown keyword and a missing extra."""
    signature = _spelled_out(inspect.signature(function))
    known = signature.parameters

    @functools.wraps(function)
    def checking(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        for keyword in keywords:
            if keyword not in known:
                close = difflib.get_close_matches(keyword, known, 1)
                remedy = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
                raise KeywordError(f"there is no option {keyword!r}; {remedy}")
        with naming_missing_extras():
            return function(*arguments, **keywords)

    checking.__signature__ = signature  # type: ignore[attr-defined]
    return checking


def _spelled_out(signature: inspect.Signature) -> inspect.Signature:
    """The signature with each key of a `**keywords: Unpack[SomeTypedDict]` listed, for `help`."""
    *named, last = signature.parameters.values()
    if last.kind is not last.VAR_KEYWORD:
        return signature
    for name, hint in get_args(last.annotation)[0].__annotations__.items():
        named.append(inspect.Parameter(name, last.KEYWORD_ONLY, default=..., annotation=hint))
    return signature.replace(parameters=named)
