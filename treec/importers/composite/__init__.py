"""Models that are made of other models, whichever library put them together.

An importer adds each member to a `Composite`, which hands back the member's answers as symbolic
`Value`s. It computes with those as its library does with numbers, and each operation is recorded as
an output step.
"""

from treec.importers.composite.members import Composite
from treec.importers.composite.responses import Response
from treec.importers.composite.values import Value

__all__ = ["Composite", "Response", "Value"]
