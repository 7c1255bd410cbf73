"""Pruning, splitting and growing a model's tree on the rows of a table."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from treec import ir
from treec.errors import DataError, OptionError, option, warn
from treec.fit.editing.estimator import estimator_of
from treec.fit.editing.own_splits import MISSING, own_test
from treec.fit.editing.stored_tree import training_tree
from treec.fit.editing.table import column_features, training_set
from treec.fit.evaluation.edits import with_edits
from treec.fit.evaluation.saved import read_for_model
from treec.fit.training.config import ExperimentConfig
from treec.fit.training.options import FrameOrPath
from treec.fit.trees.columns import find_column_index
from treec.fit.trees.estimators.cart import CARTClassifier, CARTRegressor
from treec.fit.trees.estimators.chaid import CHAIDClassifier, CHAIDRegressor
from treec.fit.trees.growth.builder import SizeLimits, build_tree, is_impure
from treec.fit.trees.growth.cuts import float32_copy
from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.growth.splits import LevelSplits
from treec.fit.trees.growth.tree import TrainingTree
from treec.fit.trees.kernels.crosstabs import SQUARES
from treec.fit.trees.pruning import Prunable, PruningPath
from treec.fit.trees.to_ir import value_type
from treec.ir.build import renumber_tree
from treec.wording import count, first_few, plural

_ONE_SPLIT = SizeLimits(1, 1e-6, 0.0)  # of a node of any size
_WEAKEST_LINK = "weakest_link"  # the setting that keeps the cp which the fit's pruning came to
_JUST_BELOW = 1e-11  # a little more than what pruning takes for rounding error
_SAME, _NOISE = 1e-6, 1e-12  # rounding error in a total, beside itself and beside the largest


class ForcedSplit(NamedTuple):
    """A column, with the analyst's cuts or groups. With none, its best split is taken."""

    column: str
    parts: Sequence[Any] = ()


class Editor:
    """A model's tree, with its learner set up for a table. `changes` are to its settings."""

    def __init__(
        self,
        model: ir.Model,
        source: FrameOrPath,
        config: ExperimentConfig,
        changes: Mapping[str, Any],
    ) -> None:
        self._model, self._changes = model, changes
        self._estimator, self._features = estimator_of(model, changes), column_features(model)
        config = replace(config, roles=replace(config.roles, independent=True))
        self._table = read_for_model(model, source, config, needs_weights=True)
        for note in self._table.notes:
            warn(note)
        self.learner = self._estimator._learner(training_set(model, self._table))
        columns = np.zeros(self._features.max() + 1, np.int64)
        columns[self._features] = np.arange(len(self._features))
        self.tree = training_tree(renumber_tree(model.trees[0], columns), self.learner)

    def edited(
        self, prune: Sequence[int], split: Mapping[int, ForcedSplit], grow: Sequence[int]
    ) -> ir.Model:
        """Prune, then split, then grow. Every number is that of a node of the unedited tree."""
        paths = {node: self.tree.path_to(self._checked(node)) for node in (*prune, *split, *grow)}
        for node in (*split, *grow):
            for above in (*prune, *split):
                if above != node and paths[node][: len(paths[above])] == paths[above]:
                    raise OptionError(
                        f"node {node} is below node {above}, so it goes when that is edited; save "
                        "that edit first, and use the new tree's numbers"
                    )
        for node in prune:
            if not self.tree.is_split[node]:
                warn(f"node {node} is a leaf already, so there is nothing to prune")
        tree = self.tree.pruned(~np.isin(np.arange(len(self.tree)), [*prune, *split]))
        tree = self._recounted(tree)

        forced = {tree.node_at(paths[node]): node for node in split}
        branches = {
            node: self._forced(forced[node], rows, split[forced[node]])
            for node, _, rows in self._rows_at(tree, forced)
        }
        tree = tree.grafted(branches)
        tree = self._grown(tree, {node: tree.node_at(paths[node]) for node in grow})

        model = self._model
        if (weakest := self._weakest_link()) is not None:
            settings = model.provenance.settings | {_WEAKEST_LINK: weakest}
            provenance = msgspec.structs.replace(model.provenance, settings=settings)
            model = msgspec.structs.replace(model, provenance=provenance)
        model = with_edits(model, _describe(prune, split, grow, self._changes), self._table)
        return self.as_model(tree, model)

    def rows_of(self, node: int) -> Frontier:
        """The rows at a node of the unedited tree."""
        [(_, _, rows)] = self._rows_at(self.tree, [self._checked(node)])
        if not len(rows.row):
            raise DataError(f"no row reaches node {node}; give the table that it was fitted on")
        return rows

    def stump(self, rows: Frontier, splits: LevelSplits) -> TrainingTree:
        """One node with this split, and its children."""
        return build_tree(rows, lambda *_: splits, _ONE_SPLIT, _no_progress)

    def as_model(self, tree: TrainingTree, like: ir.Model | None = None) -> ir.Model:
        """The model with this tree in place of its own."""
        like, finished = like or self._model, self.learner.to_ir(tree)
        needed = value_type(self.learner.data, [finished])
        is_wide = "float64" in (like.value_type, needed) or self._needs_float64(tree)
        model = msgspec.structs.replace(
            like,
            trees=(renumber_tree(finished, self._features),),
            value_type="float64" if is_wide else "float32",
        )
        model.check()
        return model

    def _checked(self, node: int) -> int:
        is_number = isinstance(node, int | np.integer) and not isinstance(node, bool)
        if not (is_number and 0 <= node < len(self.tree)):
            raise OptionError(f"there is no node {node!r}; choose from 0 to {len(self.tree) - 1}")
        return node

    def _rows_at(
        self, tree: TrainingTree, nodes: Collection[int]
    ) -> Iterator[tuple[int, int, Frontier]]:
        """Each of these nodes, with its depth and its rows."""
        for depth, (level, frontier) in enumerate(tree.descend(self.learner.root)):
            for node in nodes:
                if level.start <= node < level.stop:
                    wanted = np.arange(level.start, level.stop) == node
                    yield node, depth, frontier.select_nodes(wanted)

    def _recounted(self, tree: TrainingTree) -> TrainingTree:
        """The tree with this table's counts and, if those differ, its splits scored afresh."""
        levels = []
        for level, frontier in tree.descend(self.learner.root):
            if not (sizes := np.diff(frontier.first)).all():
                parent = self._original(tree, int(tree.parent[level.start + sizes.argmin()]))
                raise DataError(
                    f"no row reaches one of the branches of node {parent}; give the table that "
                    f"the tree was fitted on, or add {option('prune', parent)}"
                )
            levels.append(frontier.totals())
        totals, statistics = np.concatenate(levels), tree.statistics.copy()
        if not self._are_alike(totals, tree.totals):
            known = self._model.trees[0].statistics
            assert known is not None and known.rows is not None
            warn(
                f"this table's {plural(self.learner.data.weight.sum(), 'row')} do not give the "
                f"counts that the tree had from its {count(known.rows[0])}, so every node's "
                "counts, answer and statistic are now this table's"
            )
            for node, _, rows in self._rows_at(tree, np.flatnonzero(tree.is_split).tolist()):
                tests = tree.tests._replace(first_test=tree.tests.first_test[node : node + 2])
                [found] = self.learner.splitter.score(rows, tests)
                statistics[node, : len(found)] = found
        return replace(tree, totals=totals, statistics=statistics)

    def _are_alike(self, totals: ir.Array, recorded: ir.Array) -> bool:
        if not self._model.is_classifier:  # a node of one row records no spread
            totals, recorded = totals[:, :SQUARES], recorded[:, :SQUARES]
        return bool(np.allclose(totals, recorded, _SAME, _NOISE * np.abs(recorded).max(0)))

    def _original(self, pruned: TrainingTree, node: int) -> int:
        """The number that a node had before pruning."""
        return self.tree.node_at(pruned.path_to(node))

    def _forced(self, number: int, rows: Frontier, split: ForcedSplit) -> TrainingTree:
        splitter, names = self.learner.splitter, [c.name for c in self._model.inputs]
        column = find_column_index(names, split.column, option("split").rstrip("="))
        if not is_impure(rows, rows.totals())[0]:
            raise DataError(f"the rows at node {number} all have one target value; leave it a leaf")
        if not split.parts:
            splits = splitter.split_on(rows, splitter.search(rows), np.array([column]))
            if not len(splits.tests.feature):
                least = plural(self._estimator.min_samples_leaf, "row")
                raise DataError(
                    f"{names[column]!r} has no useful split at node {number} into branches of "
                    f"{least}; give your own cuts or groups, or lower {option('min_samples_leaf')}"
                )
            return self.stump(rows, splits)
        try:
            test = own_test(rows, column, split.parts)
        except OptionError as error:
            raise OptionError(f"at node {number}, {error}") from None
        is_chaid = isinstance(self._estimator, CHAIDClassifier | CHAIDRegressor)
        if test.missing[0] >= 0 and not is_chaid:
            raise OptionError(f"only CHAID puts missing values in a group; leave out {MISSING}")
        if test.routes.max() > 1 and isinstance(self._estimator, CARTClassifier | CARTRegressor):
            raise OptionError(
                "CART splits a node in two; give one cut or two groups, and then split a child"
            )
        return self.stump(rows, splitter.adopt(rows, test))

    def _grown(self, tree: TrainingTree, tops: Mapping[int, int]) -> TrainingTree:
        """Grow every leaf under these nodes, which are keyed by the numbers that the user gave."""
        under = {number: tree.leaves_under(node) for number, node in tops.items()}
        learner, branches, cp = self.learner, {}, self._cp()
        risks = learner.pruning_loss.risks(tree.totals)
        for leaf, depth, rows in self._rows_at(tree, set().union(*under.values())):
            branch = build_tree(
                rows, learner.splitter, learner.limits, _no_progress, root_depth=depth
            )
            if learner.prune and len(branch) > 1:
                branch = learner.prune(branch, rows)
            if cp is not None and len(branch) > 1:
                alpha = cp * risks[0] / risks[leaf] if risks[leaf] else np.inf
                branch = PruningPath(branch, learner.pruning_loss).subtree(alpha)
            if len(branch) > 1:
                branches[leaf] = branch
        for number, leaves in under.items():
            if not leaves & set(branches):
                warn(f"nothing grew from node {number}; {self._how_to_grow()}")
        return tree.grafted(branches)

    def _how_to_grow(self) -> str:
        limits = ", ".join(map(option, ("max_depth", "min_samples_split", "min_samples_leaf")))
        test = "cp" if isinstance(self._estimator, Prunable) else "alpha_split"
        return f"loosen {limits} or the setting {test}, or force a split with {option('split')}"

    def _cp(self) -> float | None:
        """What a grown split must save, as a fraction of the root's risk."""
        if "cp" not in self._changes and (weakest := self._weakest_link()) is not None:
            return weakest - _JUST_BELOW
        return getattr(self._estimator, "cp", None)

    def _weakest_link(self) -> float | None:
        """What the fitted tree's weakest split saved, if the fit chose how far to prune.

        Pruning just short of that gives the fitted tree, without running its folds again.
        """
        settings, tree = self._model.provenance.settings, self.tree
        if _WEAKEST_LINK in settings:
            return float(settings[_WEAKEST_LINK])
        is_global = settings.get("global_pruning") and settings.get("confidence")
        if not (settings.get("prune") or is_global):
            return None
        alphas = PruningPath(tree, self.learner.pruning_loss).collapse_alpha
        return float(alphas[tree.is_split].min(initial=1.0))

    def _needs_float64(self, tree: TrainingTree) -> bool:
        """Whether a cut divides a value of this table from its float32 copy."""
        ranked, tests = self.learner.data.ranked, tree.tests
        column_of_cut = np.repeat(tests.feature, np.diff(tests.first_cut))
        for column in np.unique(tests.feature[~tests.match]):
            levels = ranked.levels[ranked.first_level[column] : ranked.first_level[column + 1] - 1]
            cuts = np.sort(tests.cuts[column_of_cut == column])
            if (cuts.searchsorted(levels) != cuts.searchsorted(float32_copy(levels))).any():
                return True
        return False


def _no_progress(done: float) -> None:
    pass


def _describe(
    prune: Sequence[int],
    split: Mapping[int, ForcedSplit],
    grow: Sequence[int],
    changes: Mapping[str, Any],
) -> str:
    edits = [f"pruned node {node}" for node in prune]
    for node, (column, parts) in split.items():
        at = f" at {first_few(map(str, parts))}" if parts else ""
        edits.append(f"split node {node} on {column}{at}")
    edits += [f"grew node {node}" for node in grow]
    edits += [f"with {name}={value}" for name, value in changes.items()]
    return ", ".join(edits)
