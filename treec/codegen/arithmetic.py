"""Which arithmetic the C imitates: the one asked for, else the data's, else the model's own."""

from dataclasses import replace

import numpy as np

from treec.codegen.input_type import input_dtype
from treec.codegen.options import CodeOptions
from treec.errors import OptionError, option
from treec.ir import Array, Model
from treec.ir.flat import join
from treec.ir.steps import Cast, UnaryStep
from treec.lowering.analysis.precision import Precision, fitted_precision
from treec.lowering.conversion import Conversion, one_for_each_float, shortest_decimals
from treec.lowering.folding import fold

_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


def choose_conversion(model: Model, options: CodeOptions) -> Conversion:
    """Which value of the user's table each input of the C stands for."""
    if options.conversion:
        return options.conversion
    stored = input_dtype(model, options)
    if model.window:  # every library is given the features exactly
        return Conversion(stored, _DOUBLE)
    if options.arithmetic:
        precision = Precision(_SINGLE if options.arithmetic == "float" else _DOUBLE)
    elif rounds_to_float32_first(model):
        precision = Precision(_DOUBLE if stored == _DOUBLE else _SINGLE)
    elif (precision := fitted_precision(model)).is_mixed:
        raise OptionError(
            "the model scales some columns in float32 and others in float64; give its table with "
            f"{option('X', flag='data')}, or load it with dtypes=X.dtypes"
        )
    conversion = Conversion(stored, precision.dtype or _DOUBLE, precision.binary_slots)
    if conversion.finds_decimals:
        computed = _computed_slots(model)
        known = {slot: values for slot, values in precision.known.items() if slot not in computed}
        return replace(conversion, computed_slots=computed, known=known)
    return conversion


def fit_to_data(model: Model, options: CodeOptions, data: Array) -> tuple[CodeOptions, list[str]]:
    """Options under which the C answers for these encoded rows as Python does, and any notes.

    The options hold a conversion learnt from the data only where the C would differ without it.
    """
    if rounds_to_float32_first(model):
        return options, []
    notes, precision = [], fitted_precision(model)
    if not options.arithmetic and (
        precision.is_mixed or data.dtype != (precision.dtype or _DOUBLE)
    ):
        own, other = ("float", "double") if data.dtype == _SINGLE else ("double", "float")
        options = replace(options, arithmetic=own)
        if precision.dtype:
            notes.append(
                f"the model was fitted on {precision.dtype} values, but the C answers as it does "
                f"for the data's {data.dtype}; {option('arithmetic', other)} imitates the fit"
            )
    usual = choose_conversion(model, options)
    if not usual.finds_decimals:
        return options, notes
    learnt = _learn_from_data(usual, data)
    is_needed = not _give_the_same_c(model, usual, learnt)
    return replace(options, conversion=learnt) if is_needed else options, notes


@np.errstate(over="ignore")
def _learn_from_data(conversion: Conversion, data: Array) -> Conversion:
    """Let each float stand for the commonest value in the data that rounds to it."""
    binary, known = set(conversion.binary_slots), dict(conversion.known)
    for slot, column in enumerate(data.T):
        values, counts = np.unique(column[np.isfinite(column)].astype(_DOUBLE), return_counts=True)
        singles = values.astype(np.float32)
        is_binary, is_decimal = (singles == values), (shortest_decimals(singles) == values)
        if not is_binary.all():
            binary.discard(slot)
        elif not is_decimal.all():
            binary.add(slot)
        is_plain = (is_binary.all() or is_decimal.all()) and slot not in known
        if not is_plain and slot not in conversion.computed_slots:
            commonest_first = values[np.argsort(-counts, kind="stable")]
            known[slot] = one_for_each_float(np.append(commonest_first, known.get(slot, [])))
    return replace(conversion, binary_slots=frozenset(binary), known=known)


def _give_the_same_c(model: Model, one: Conversion, other: Conversion) -> bool:
    differing = one.binary_slots ^ other.binary_slots
    if differing & one.computed_slots:
        return False
    if not (differing or other.known):
        return True
    tests = (join(fold(model, conversion).trees) for conversion in (one, other))
    return all(map(np.array_equal, *tests))


def rounds_to_float32_first(model: Model) -> bool:
    """Whether every number is rounded to float32 before any use, so that no arithmetic differs."""
    read = [tree.feature for tree in model.trees]
    read += [tree.linear.feature for tree in model.trees if tree.linear]
    read += [s.features for s in model.steps if not (isinstance(s, Cast) and s.to == "float32")]
    numbers = [p for p, (_, c) in enumerate(model.slots) if not (c.categories or c.encoder)]
    return model.value_type == "float32" and not np.isin(np.concatenate(read), numbers).any()


def _computed_slots(model: Model) -> frozenset[int]:
    """The slots that linear leaves read, or a step that cannot be folded."""
    read = [tree.linear.feature for tree in model.trees if tree.linear]
    read += [step.features for step in model.steps if not isinstance(step, UnaryStep)]
    sources = model.with_sources(np.unique(np.concatenate([np.zeros(0, int), *read])))
    slot_count = model.slot_count
    return frozenset(feature for feature in sources if feature < slot_count)
