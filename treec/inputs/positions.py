"""Finding a model's inputs among a table's columns, by name or by position."""

from collections.abc import Hashable, Sequence

from treec.data.names import find_columns, match_columns
from treec.errors import DataError
from treec.ir import Model
from treec.ir.model import UNUSED_INPUT
from treec.wording import quoted_list


def find_inputs(model: Model, names: Sequence[Hashable], ordered: bool = True) -> list[int]:
    """Where each input is among these names. Only `ordered` names also give positions."""
    if model.inputs == (UNUSED_INPUT,):
        return [0]
    wanted, count = [column.name for column in model.inputs], len(names)
    present = [str(name) for name in names]
    if not set(wanted) <= set(present):  # XGBoost joins the levels of a MultiIndex with spaces
        present = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in names]
    are_positions = set(names) == set(range(count))
    if model.named_inputs:
        if set(wanted) <= set(present) or not are_positions:
            return find_columns(wanted, present)
    elif not (ordered and count == len(wanted)) and None not in match_columns(wanted, present):
        return find_columns(wanted, present)
    elif ordered and not are_positions and (offsets := _offset_positions(model, present)):
        require_width(count, len(wanted))
        return [*(index for index in range(count) if index not in offsets), *offsets]
    elif not (ordered or are_positions):
        raise DataError(
            "the model was fitted on columns without names, so it cannot match a mapping's keys; "
            f"pass a list in the order of training, or use the keys {quoted_list(wanted, 3)}"
        )
    require_width(count, len(wanted))
    return list(range(count)) if ordered else list(map(names.index, range(count)))


def _offset_positions(model: Model, present: list[str]) -> list[int]:
    """Offsets have names, even in a model whose other columns go by position."""
    names = [column.name for column in model.inputs if column.is_offset]
    return find_columns(names, present) if names else []


def require_width(found: int, wanted: int) -> None:
    """Refuse a table that is matched by position, unless it has the right number of columns."""
    if found != wanted:
        order = "in the order of training" if found > wanted else "with a cell for each"
        raise DataError(
            f"the model takes {wanted:,} columns by position, but got {found:,}; "
            f"pass just its inputs, {order}"
        )
