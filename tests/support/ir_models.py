"""Models made directly in the IR: random ones that use every part of it, and extreme ones."""

import msgspec
import numpy as np

from treec.ir import (
    BLEND,
    DECLINE,
    NEXT,
    STOP,
    Combine,
    Input,
    Linear,
    Model,
    Output,
    StepList,
    Test,
    binary_tree,
    steps,
    tree_from_tests,
)
from treec.ir.arrays import offsets

CUTS = np.array([-np.inf, -3.5, -1, -1e-40, 0, 0.1, 0.5, 1, 2, 2.5, 3, 4, 7, 100.25, 1e39, np.inf])


def random_ir(seed, *, blends=False, computed=True):
    """A small model with odd steps, tests, jumps and ways to combine."""
    rng = np.random.default_rng(seed)
    inputs = [Input(f"x{index}") for index in range(rng.integers(1, 5))]
    inputs.append(Input("ward", "nominal", ("north", "south", "east", "west")))
    made = StepList(len(inputs))
    computes = computed and rng.random() < 0.3
    for _ in range(rng.integers(0, 6)):
        made.add(_random_step(rng, made.feature_count, computes))
    outputs = _random_outputs(rng)
    scores = sum(output.width for output in outputs)
    method = str(rng.choice(["sum", "sum", "sum", "vote" if scores > 1 else "median"]))
    method = "sum" if blends and method == "median" else method
    count = int(rng.choice([1, 1, 2, 5, 11]))
    is_linear = computes and not blends and method == "sum" and rng.random() < 0.5
    width = scores if not is_linear and (method == "vote" or rng.random() < 0.5) else 1
    specials = [STOP] * int(rng.random() < 0.4) + [BLEND, BLEND] * blends
    specials += [DECLINE] * int(not computes and rng.random() < 0.25)
    labels = len(outputs[0].labels) if count == len(outputs) == 1 and rng.random() < 0.4 else 0
    trees = tuple(
        _random_tree(rng, made.feature_count, width, scores, specials, labels, is_linear)
        for _ in range(count)
    )
    if is_linear or method == "median":
        trees = tuple(msgspec.structs.replace(tree, classes=None) for tree in trees)
    combine = Combine(
        base=tuple(rng.normal(size=scores).round(2).tolist()),
        score_type=str(rng.choice(["float32", "float64"])),
        method=method,
        weights=() if method == "sum" else tuple(rng.uniform(0.1, 2, count).tolist()),
        base_last=bool(rng.random() < 0.3),
        divisor=float(rng.choice([1, 1, count, 3])),
        scale=float(rng.choice([1, 1, 1, 0.7])),
    )
    model = Model(
        inputs=tuple(inputs),
        steps=tuple(made.steps),
        trees=trees,
        combine=combine,
        outputs=outputs,
        value_type=str(rng.choice(["float32", "float64"])),
        integers_as=str(rng.choice(["float32", "float64"])),
    )
    model.check()
    return model


def _some_cuts(rng, most):
    return np.sort(rng.choice(CUTS, rng.integers(1, most + 1), replace=False))


def _random_step(rng, feature_count, computes):
    features, one = rng.integers(0, feature_count, 2), rng.integers(0, feature_count, 1)
    operands, keys = rng.choice([-3.0, -0.1, 0.3, 1.7, 1000.0], 2), _some_cuts(rng, 4)
    operation = str(rng.choice(["add", "multiply", "divide"]))
    codes = rng.choice([0, 1, 2, 3, np.nan], len(keys) + 2)
    choices = [
        steps.Cast(features, str(rng.choice(["float32", "float64"]))),
        steps.Truncate(features),
        steps.Arithmetic(features, operation, operands, bool(rng.random() < 0.5)),
        steps.Impute(features, operands),
        steps.Replace(features, [-1e-35, 1], [1e-35, 3], rng.choice([0.0, 4.1, np.nan], 2)),
        steps.Lookup(one, keys, codes, bool(rng.random() < 0.5)),
        steps.OneHot(one, 3),
        *[steps.Affine(features, rng.normal(size=(2, 2)), operands)] * (3 * computes),
    ]
    return choices[rng.integers(len(choices))]


def _random_outputs(rng):
    def one(is_class, name):
        if not is_class:
            links = ["identity", "identity", "exp", "softplus", "signed_square", "sigmoid", "step"]
            return Output(name, link=str(rng.choice(links)), divisor=float(rng.choice([1, 4])))
        if rng.random() < 0.4:
            return Output(name, ("no", "yes"), 1, "sigmoid", cutoff=float(rng.choice([0, 0.3])))
        link = str(rng.choice(["identity", "softmax", "sigmoid"]))
        abstains, scale = bool(rng.random() < 0.15), float(rng.choice([1, 0.5]))
        return Output(name, ("a", "b", "c"), 3 + abstains, link, scale=scale, abstains=abstains)

    is_class = rng.random() < 0.65
    return tuple(one(is_class, f"y{index}") for index in range(rng.choice([1, 1, 1, 2])))


def _random_tree(rng, feature_count, width, scores, specials, labels, is_linear):
    parent, tests, most = [-1], [], rng.choice([1, 4, 12, 40])
    while len(tests) < len(parent):
        node, splits = len(tests), len(parent) < most and rng.random() < 0.85
        children = list(range(len(parent), len(parent) + rng.choice([2, 2, 3, 4]) * splits))
        parent += [node] * len(children)
        count = int(rng.choice([1, 1, 1, 2, 3])) * splits
        tests.append(
            [
                _random_test(rng, feature_count, children, specials, count - 1 - t)
                for t in range(count)
            ]
        )
    nodes, terms = len(parent), rng.integers(0, 3, len(parent))
    linear = Linear(
        rng.normal(size=nodes),
        offsets(terms),
        rng.integers(0, feature_count, terms.sum()),
        rng.normal(size=terms.sum()),
    )
    return tree_from_tests(
        parent,
        tests,
        rng.normal(size=(nodes, width)).round(rng.choice([0, 1, 12])),
        first_score=int(rng.integers(0, scores - width + 1)),
        ids=rng.permutation(nodes) + 3,
        classes=rng.integers(0, labels, nodes) if labels else None,
        blend_weights=rng.uniform(0.1, 0.6, nodes) if BLEND in specials else None,
        linear=linear if is_linear else None,
    )


def _random_test(rng, feature_count, children, specials, later):
    cuts, jumps = _some_cuts(rng, rng.choice([1, 1, 3, 7])), [NEXT - k for k in range(later)]
    routes = np.resize(children, len(cuts) + 1)
    odd = rng.random(len(routes)) < 0.15
    routes[odd] = rng.choice(children + specials + jumps, odd.sum())
    missing = rng.choice(children + 2 * specials + 4 * jumps)
    return Test(int(rng.integers(feature_count)), cuts, routes, int(missing), rng.random() < 0.25)


def probe_rows(model, dtype, count=600, seed=0):
    """Rows drawn with no regard to the lowering, as a check on it and on the witness rows."""
    rng = np.random.default_rng(seed)
    shape = (count, model.slot_count)
    if np.dtype(dtype).kind != "f":
        limits = np.iinfo(dtype)
        small = rng.integers(max(limits.min, -8), 12, shape)
        wide = rng.integers(limits.min, limits.max, shape, endpoint=True)
        return np.where(rng.random(shape) < 0.8, small, wide).astype(dtype)
    with np.errstate(over="ignore"):
        rows = rng.choice([*CUTS, np.nan, np.nan, -0.0, -0.5, 1e-35], shape).astype(dtype)
        nudged = np.nextafter(rows, rng.choice([-np.inf, np.inf], shape).astype(dtype))
    options = [rows, rows, nudged, rng.normal(0, 4, shape).astype(dtype)]
    return np.choose(rng.integers(0, 4, shape), options)


def grown(parents_of_splits, features=8, classes=3, trees=1):
    """Binary trees whose split s hangs under split `parents_of_splits[s - 1]`; none is a leaf."""
    rng = np.random.default_rng(0)
    splits = 0 if parents_of_splits is None else len(parents_of_splits) + 1
    ways = np.full((2 * splits + 1, 2), -1)
    for split, above in enumerate(parents_of_splits or (), 1):
        ways[above, int(ways[above, 0] >= 0)] = split
    ways[:splits][ways[:splits] < 0] = np.arange(splits, 2 * splits + 1)[: 2 * splits]
    nodes = len(ways)
    is_chain = splits > 1 and parents_of_splits[-1] == splits - 2
    made = [
        binary_tree(
            left=ways[:, 0],
            right=ways[:, 1],
            feature=rng.integers(0, features, nodes),
            cut=-np.arange(nodes, dtype=float) if is_chain else rng.normal(size=nodes).round(2),
            missing_left=rng.random(nodes) < 0.5,
            values=rng.random((nodes, classes)).round(2),
        )
        for _ in range(trees)
    ]
    model = Model(
        inputs=tuple(Input(f"x{index}") for index in range(features)),
        trees=tuple(made),
        combine=Combine((0.0,) * classes, divisor=float(trees)),
        outputs=(Output("y", tuple(range(classes)), classes),),
        value_type="float32",
    )
    model.check()
    return model


def balanced(splits):
    return [(split - 1) // 2 for split in range(1, splits)]


EXTREMES = {
    "depth 2,000": lambda: grown(list(range(1999))),
    "300 classes": lambda: grown(balanced(63), classes=300, trees=2),
    "70,000 nodes": lambda: grown(balanced(35_000), features=16, classes=2),
    "5,000 features": lambda: grown(balanced(2500), features=5000, classes=2, trees=2),
    "a single leaf": lambda: grown(None),
}
