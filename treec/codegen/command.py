"""The `treec emit` command that stands in the first comment of each file, and reading it back.

It names files without their folders, and the encoding that a budget picked in place of the budget.
So neither the command nor the C that it writes depends on the machine or on the working folder.
"""

import re
import shlex
from dataclasses import replace

from treec.codegen.options import CodeOptions, Invocation
from treec.errors import OptionError

_COMMAND = re.compile(r".* Regenerate: (treec emit .* -o \S+)")
_LINE_BREAK = re.compile(r"\n *\* +")
# Between two characters that would end a C comment, start one, or start a trigraph.
_WITHIN_DELIMITER = re.compile(r"(?<=\*)(?=/)|(?<=/)(?=[*/])|(?<=\?)(?=\?)")


def format_command(options: CodeOptions) -> str:
    """One line that is safe both in a POSIX shell and in a C comment."""
    invocation = options.invocation
    words = ["treec", "emit", *invocation.model, *options.arguments()]
    if invocation.package:
        words += ["--package", invocation.package]
    if options.conversion:
        words += ["--data", *invocation.data]
    return " ".join(map(_quoted, [*words, "-o", options.name if invocation.package else "."]))


def _quoted(word: str) -> str:
    if not word.isprintable():
        return "UNPRINTABLE"
    return _WITHIN_DELIMITER.sub("''", shlex.quote(word))  # the shell drops the empty quotes


def parse_command(text: str) -> tuple[str, CodeOptions]:
    """A generated file's command, and its options. Their `invocation.data` may be empty."""
    comment = _LINE_BREAK.sub(" ", text.partition("*/")[0])  # a formatter may have wrapped it
    command = found[1] if (found := _COMMAND.match(comment)) else ""
    try:
        words = shlex.split(command)[2:-2]
        start = words.index("--name")
    except ValueError:
        raise OptionError("its first comment has no command that this treec writes") from None
    model, words, data, package = words[:start], words[start:], [], None
    if "--data" in words:
        words, data = words[: words.index("--data")], words[words.index("--data") + 1 :]
    if words[-2:-1] == ["--package"]:
        words, package = words[:-2], words[-1]
    invocation = Invocation(tuple(model), tuple(data), package)
    return command, replace(CodeOptions.from_arguments(words), invocation=invocation)
