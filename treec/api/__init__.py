"""The four things that users do with a model: load, emit, compile and verify it."""

from treec.api.compiling import compile
from treec.api.emitting import Emitted, emit
from treec.api.model import Model, load
from treec.api.verifying import verify

__all__ = ["Emitted", "Model", "compile", "emit", "load", "verify"]
