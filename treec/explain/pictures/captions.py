"""The words around a picture's boxes, wrapped into lines. What does not fit goes in a footnote."""

from treec.explain.describe.defaults import default_marks, missing_group
from treec.explain.describe.tree_view import NodeView
from treec.explain.pictures.canvas import INK, MUTED, TEXT_SIZE, Text, text_width, wrapped
from treec.wording import plural

NOTE_SIZE, _SPLIT_SIZE = 10, 12
_MOST_LINES = 6


def lines(text: str, width: float, size: float = NOTE_SIZE, bold: bool = False) -> list[Text]:
    """All of a text, in lines that have no position yet."""
    colour = MUTED if size == NOTE_SIZE else INK
    parts = wrapped(text, width, size, bold)
    return [Text(0, 0, part, "start", size, colour, bold) for part in parts]


class Captions:
    """Fits texts into their room, and keeps a numbered footnote for each that it shortens."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    @property
    def footnotes(self) -> list[str]:
        return [f"[{number}] {text}" for text, number in self._numbers.items()]

    def fitted(
        self, text: str, width: float, most: int, size: float = NOTE_SIZE, bold: bool = False
    ) -> list[Text]:
        """At most `most` lines. If there is more, the last ends in a footnote's number."""
        found = lines(text, width, size, bold)
        if len(found) <= most:
            return found
        mark = f"… [{self._numbers.setdefault(text, len(self._numbers) + 1)}]"
        last = " ".join(line.text for line in found[most - 1 : most + 1])
        while last and text_width(last + mark, size, bold) > width:
            last = last[:-1].rstrip()
        found[most - 1] = found[most - 1]._replace(text=last + mark)
        return [line._replace(whole=text) for line in found[:most]]

    def branch(self, node: NodeView, width: float) -> list[Text]:
        """The condition that leads to a node."""
        if not node.branch:
            return []
        marks = default_marks(node)
        room = width - text_width(marks)
        *first, last = self.fitted(node.branch.bare, room, _MOST_LINES, TEXT_SIZE)
        return [*first, last._replace(text=last.text + marks), *lines(missing_group(node), width)]

    def split(self, node: NodeView, width: float) -> list[Text]:
        """The column that a node splits on, and the split's statistics."""
        if node.hidden:
            return lines(plural(node.hidden, "more node"), width)
        found = self.fitted(node.split_on, width, _MOST_LINES, _SPLIT_SIZE, bold=True)
        for remark in [*node.statistics[:1], ", ".join(node.statistics[1:]), *node.remarks]:
            found += self.fitted(remark, width, 3)
        return found
