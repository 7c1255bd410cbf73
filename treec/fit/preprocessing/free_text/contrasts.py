"""The small differences of spelling that change the meaning. See ir.text.Contrasts."""

from string import ascii_lowercase

from treec.ir.text import Contrasts

_NEGATIONS = (
    "no not never nor without denies denied negative neg absent free ex former ruled "
    "sin sans pas sem nao senza kein keine ohne nicht geen"
)
_SIDES = "left right bilateral upper lower high low"
_NUMBERS = "ii iii iv one two three four first second third"
_OPPOSITES = (
    "hyper:hypo hiper:hipo tachy:brady micro:macro intra:extra inter:intra inter:exter endo:exo "
    "pre:post anter:poster super:infer supra:infra sub:supra over:under uni:bi homo:hetero "
    "abduc:adduc incr:decr inclu:exclu inpat:outpat indoor:outdoor import:export min:max "
    "major:minor north:south east:west ascend:descend systol:diastol"
)
_OPPOSITE_ENDINGS = "ful:less ectomy:otomy ectomy:ostomy ostomy:otomy"

CONTRASTS = Contrasts(
    markers=(
        *(f" {word} " for word in f"{_NEGATIONS} {_SIDES} {_NUMBERS}".split()),
        *(f" {letter} " for letter in ascii_lowercase),  # as in "hepatitis b"
        " non",
    ),
    opposites=(
        *((f" {a}", f" {b}") for a, b in (pair.split(":") for pair in _OPPOSITES.split())),
        *((f"{a} ", f"{b} ") for a, b in (pair.split(":") for pair in _OPPOSITE_ENDINGS.split())),
    ),
    prefixes=(
        *("a", "ab", "an", "anti", "de", "dis", "il", "im", "in", "ir", "mal", "un"),
        *("hyper", "hypo", "pre", "post"),
        "fe",  # female
    ),
)
