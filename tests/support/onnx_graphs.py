"""ONNX models built by hand, for what converters seldom write."""

import numpy as np
from onnx import helper, numpy_helper

ML_OPERATORS = (
    "TreeEnsemble",
    "Scaler",
    "Imputer",
    "LabelEncoder",
    "FeatureVectorizer",
    "Normalizer",
    "OneHotEncoder",
    "Binarizer",
)
MODES = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")
THRESHOLDS = [-np.inf, -1.5, 0.0, 0.1, 1.0, 2.0, np.inf]


def operator(name, inputs, outputs, **attributes):
    domain = "ai.onnx.ml" if name.startswith(ML_OPERATORS) else ""
    return helper.make_node(name, inputs.split(), outputs.split(), domain=domain, **attributes)


def graph(nodes, outputs="y", constants=None, dtype=np.float32, width=3):
    """A model of one input, x."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    body = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info("x", element, [None, width])],
        [helper.make_empty_tensor_value_info(name) for name in outputs.split()],
        [numpy_helper.from_array(np.asarray(v), name) for name, v in (constants or {}).items()],
    )
    is_new = any(node.op_type == "TreeEnsemble" for node in nodes)
    versions = [helper.make_opsetid("ai.onnx.ml", 5 if is_new else 3), helper.make_opsetid("", 17)]
    return helper.make_model(body, opset_imports=versions, ir_version=10)


def listed_trees(rng, prefix, scores, weights=None, trees=3):
    """The attributes of full trees of seven nodes, whose leaves weigh each of `scores`."""
    tree, node = np.divmod(np.arange(7 * trees), 7)
    is_leaf = node >= 3
    leaves = np.repeat(np.flatnonzero(is_leaf), len(scores))
    weights = rng.normal(size=len(leaves)) if weights is None else weights(len(leaves))
    arrays = {
        "nodes_treeids": tree * 2 + 5,
        "nodes_nodeids": node,
        "nodes_modes": np.where(
            is_leaf, "LEAF", np.char.add("BRANCH_", rng.choice(MODES, len(node)))
        ),
        "nodes_featureids": rng.integers(0, 3, len(node)),
        "nodes_values": rng.choice(THRESHOLDS, len(node)),
        "nodes_missing_value_tracks_true": rng.integers(0, 2, len(node)),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * node + 2),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * node + 1),
        f"{prefix}_treeids": tree[leaves] * 2 + 5,
        f"{prefix}_nodeids": node[leaves],
        f"{prefix}_ids": np.resize(scores, len(leaves)),
        f"{prefix}_weights": weights,
    }
    return {name: array.tolist() for name, array in arrays.items()}


def regressor(rng, reads="x", makes="y", targets=1, **attributes):
    listed = listed_trees(rng, "target", range(targets)) | {"n_targets": targets} | attributes
    return operator("TreeEnsembleRegressor", reads, makes, **listed)


def new_ensemble(rng, dtype, makes="y", targets=3, trees=6, **attributes):
    """Trees of three splits in the newest layout, and one that is a single leaf."""
    first, split = np.divmod(np.arange(3 * trees), 3)
    modes = np.append(rng.integers(0, 7, len(split)), 0).astype(np.uint8)
    modes[1] = 6
    members = [
        v for _ in range((modes == 6).sum()) for v in (*rng.choice([0, 1, 2, 40], 2, False), np.nan)
    ]

    def children(side):
        return [*np.where(split, 4 * first + 2 * split - 2 + side, 3 * first + 1 + side), 4 * trees]

    def tensor(values):
        return numpy_helper.from_array(np.asarray(values, dtype))

    return operator(
        "TreeEnsemble",
        "x",
        makes,
        n_targets=targets,
        tree_roots=list(range(0, 3 * trees + 1, 3)),
        nodes_modes=numpy_helper.from_array(modes),
        nodes_featureids=rng.integers(0, 3, len(modes)).tolist(),
        nodes_splits=tensor(rng.choice(THRESHOLDS, len(modes))),
        nodes_missing_value_tracks_true=rng.integers(0, 2, len(modes)).tolist(),
        nodes_truenodeids=children(0),
        nodes_falsenodeids=children(1),
        nodes_trueleafs=[*np.sign(split), 1],
        nodes_falseleafs=[*np.sign(split), 1],
        membership_values=tensor(members),
        leaf_targetids=(np.arange(4 * trees + 1) // 4 % targets).tolist(),
        leaf_weights=tensor(rng.normal(size=4 * trees + 1)),
        **attributes,
    )
