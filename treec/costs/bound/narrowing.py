"""What a branch's direction shows about the values that its condition was computed from."""

from treec.costs.bound import values as v
from treec.costs.bound.blocks import Step
from treec.costs.bound.values import Operation, Partial, Value


def narrowed(
    steps: list[Step], values: list[Value], index: int, allowed: Value
) -> list[Value] | None:
    """A block's values, given that one step's is as allowed. None if it cannot be."""
    new = values.copy()
    if not assume(steps, new, index, allowed):
        return None
    for at, (kind, mask, a, b) in enumerate(steps):
        if isinstance(old := new[at], int) or not isinstance(kind, Operation):
            continue
        if new[a] != values[a] or new[b] != values[b]:
            again = v.meet(old, v.as_partial(kind(new[a], new[b], steps[a].mask), mask))
            if again is None:
                return None
            new[at] = again
    return new


def assume(steps: list[Step], values: list[Value], index: int, allowed: Value) -> bool:
    """Narrow a step's value, and its operands' in turn. False if it cannot be as allowed."""
    kind, mask, a, b = steps[index]
    result = v.meet(v.as_partial(values[index], mask), v.as_partial(allowed, mask))
    if result is None or result == values[index] or not isinstance(kind, Operation):
        values[index] = values[index] if result is None else result
        return result is not None
    values[index] = result
    if (kind, result) in ((v.AND, 0), (v.OR, 1)) and values[a] == values[b] == v.BOOLEAN:
        return _assume_either(steps, values, (a, b), result)
    x, y = (v.as_partial(values[operand], steps[operand].mask) for operand in (a, b))
    for operand, implied in zip(
        (a, b), _operands(kind, v.as_partial(result, mask), x, y), strict=False
    ):
        if implied is None or not assume(steps, values, operand, implied):
            return False
    return True


def _assume_either(
    steps: list[Step], values: list[Value], operands: tuple[int, int], allowed: Value
) -> bool:
    cases = [case for operand in operands if assume(steps, case := values.copy(), operand, allowed)]
    if cases:
        pairs = zip(steps, cases[0], cases[-1], strict=True)
        values[:] = [x if x == y else v.join(x, y, step.mask) for step, x, y in pairs]
    return bool(cases)


def _operands(kind: Operation, result: Partial, x: Partial, y: Partial) -> list[Value | None]:
    """What a result allows of the first operand, and perhaps of the second. None is nothing."""
    mask, zeros = x.mask, ~(result.ones | result.unknown)
    if kind is v.ADD:
        return [v.SUBTRACT(result, y, mask), v.SUBTRACT(result, x, mask)]
    if kind is v.SUBTRACT:
        return [v.ADD(result, y, mask), v.SUBTRACT(x, result, mask)]
    if kind is v.XOR:
        return [v.XOR(result, y, mask), v.XOR(result, x, mask)]
    if kind is v.AND:
        return [v.with_bits(result.ones, ~(result.ones | zeros & z.ones), mask) for z in (y, x)]
    if kind is v.OR:
        return [v.with_bits(0, ~zeros, mask)] * 2
    if kind is v.RESIZE and result.mask > mask:
        return [v.RESIZE(result, mask, result.mask)]
    if kind is v.EQUAL and not result.span:
        return [y, x] if result.ones else [_other_than(y), _other_than(x)]
    if kind in (v.LESS, v.LESS_SIGNED) and not result.span:
        least = 0 if kind is v.LESS else mask // 2 + 1
        return _ordered(x, y, 1, least) if result.ones else _ordered(y, x, 0, least)[::-1]
    return []


def _other_than(a: Partial) -> Partial:
    return v.anything(a.mask) if a.span else v.within(a.low + 1, a.mask - 1, a.mask)


def _ordered(x: Partial, y: Partial, gap: int, least: int) -> list[Value | None]:
    """What `x + gap <= y` allows of each, in the order that starts at the word `least`."""
    mask = x.mask
    low = v.limits(v.within(x.low - least, x.span, mask))[0] + gap
    high = v.limits(v.within(y.low - least, y.span, mask))[1]
    if low > high:
        return [None, None]
    return [v.within(least, high - gap, mask), v.within(least + low, mask - low, mask)]
