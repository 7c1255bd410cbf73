"""The builds of a model that are worth measuring."""

from collections.abc import Iterator

from treec.codegen.options import Options
from treec.codegen.sources import Sources, generate
from treec.ir import Model


def generate_each(model: Model, options: Options) -> Iterator[Sources]:
    yield generate(model, options)


def label(sources: Sources) -> str:
    return sources.options.layout or sources.options.backend
