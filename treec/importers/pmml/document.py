"""The XML of a PMML file. Entities are refused, and nothing outside the file is ever read."""

import re
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from treec.errors import ModelError, UnsupportedError
from treec.importers.common import one_line
from treec.ir.guards import require_limit

MAX_TAGS = 20_000_000
MAX_NESTING = 64  # of predicates, expressions, derived fields and models; nodes have no limit

PREDICATE_TAGS = {"True", "False", "SimplePredicate", "SimpleSetPredicate", "CompoundPredicate"}
_ARRAY_ITEM = re.compile(r'"((?:\\.|[^"\\])*+)"|(\S+)')


def parse(data: bytes) -> Element:
    """The root element. Tags lose their namespaces, which producers spell in many ways."""
    require_limit(data.count(b"<"), MAX_TAGS, "XML tags")
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = _refuse_declarations
    parser.AttlistDeclHandler = _refuse_declarations
    try:
        parser.Parse(data.lstrip(), True)
    except expat.ExpatError as error:
        raise ModelError(
            f"the PMML file is cut off or damaged ({error}); export it again"
        ) from None
    except (ValueError, LookupError):
        raise UnsupportedError("the PMML file's encoding is unknown; save it as UTF-8") from None
    root = builder.close()
    for element in root.iter():
        if ":" in element.tag:
            element.tag = local_name(element.tag)
    if root.tag != "PMML":
        raise ModelError(f"the file is XML of <{one_line(root.tag)}>; give a PMML file")
    return root


def local_name(name: str) -> str:
    return name.rpartition(":")[2]


def contents(element: Element) -> list[Element]:
    """An element's children, without its extensions."""
    return [child for child in element if child.tag != "Extension"]


def child(element: Element, tag: str) -> Element:
    """A child that must be present."""
    found = element.find(tag)
    if found is None:
        raise KeyError(tag)
    return found


def predicate_of(element: Element) -> Element:
    for part in element:
        if part.tag in PREDICATE_TAGS:
            return part
    raise KeyError("a predicate")


def array_items(array: Element) -> list[str]:
    found = _ARRAY_ITEM.findall(array.text or "")
    return [bare or quoted.replace('\\"', '"') for quoted, bare in found]


def deeper(depth: int) -> int:
    """The next depth of a recursion, if that is within the limit."""
    if depth >= MAX_NESTING:
        raise ModelError(
            f"the PMML file has a circular definition, or nests more than {MAX_NESTING} deep, "
            "which is treec's limit; simplify its derived fields and predicates"
        )
    return depth + 1


def unsupported(what: str, remedy: str = "export the model without it") -> UnsupportedError:
    return UnsupportedError(f"PMML's {one_line(what)} is not supported; {remedy}")


def _refuse_declarations(*_: object) -> None:
    raise UnsupportedError(
        "the PMML file has entities or defaults in a DOCTYPE, which treec does not resolve; "
        "write their values out"
    )
