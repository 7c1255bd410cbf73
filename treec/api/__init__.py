"""The things that users do with a model: load, emit, compile, verify and measure it."""

from treec.api.compiling import compile
from treec.api.costing import cost
from treec.api.emitting import Emitted, emit
from treec.api.loading import load
from treec.api.verifying import verify
from treec.runtime.model import Model

__all__ = ["Emitted", "Model", "compile", "cost", "emit", "load", "verify"]
