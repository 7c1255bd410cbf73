"""A table made ready to fit: its inputs, its target, its weights, and how its rows are related."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from treec.data.missing import MISSING_WORDS
from treec.data.names import find_columns
from treec.errors import DataError, OptionError, option
from treec.fit.folds import Fold, Groups, Splitting, Times, make_folds
from treec.fit.training.column_types import typed_input, typed_target
from treec.fit.training.config import Roles
from treec.fit.training.dependence import copied_rows, groups_by, holds_dates, times_in
from treec.fit.training.identifiers import identifies_rows, repeated_identifiers
from treec.fit.training.target import TargetColumn
from treec.fit.training.weighting import Weighting, usable_rows, weigh
from treec.inputs.kinds import column_kind
from treec.inputs.windows import window_of
from treec.ir import Array
from treec.ir.window import Window
from treec.wording import quoted_list

RARE_PROPORTION = 0.2  # an outcome is rare if all classes but the commonest hold less


@dataclass(frozen=True)
class Dataset:
    """Typed inputs and a target. A row with a frequency weight is repeated, once for each case."""

    inputs: pd.DataFrame  # numbers, Categoricals, and free text as it came
    target: TargetColumn
    weights: Array | None = None
    notes: Sequence[str] = ()
    weighting: Weighting | None = None
    groups: Groups | None = None
    times: Times | None = None
    text: Sequence[str] = ()  # the inputs that are free text

    @property
    def window(self) -> Window | None:
        """Where each row is a window of a recording, and each input one of its features."""
        return window_of(self.inputs)

    @property
    def kinds(self) -> dict[str, str]:
        return {
            name: "text" if name in self.text else column_kind(column)
            for name, column in self.inputs.items()
        }

    @property
    def class_sizes(self) -> Array:
        return np.bincount(self.target.values, self.weights, len(self.target.labels))

    @property
    def has_rare_outcome(self) -> bool:
        if not self.target.labels:
            return False
        return bool(self.class_sizes.max() > (1 - RARE_PROPORTION) * self.class_sizes.sum())

    @property
    def main_metric(self) -> str:
        """The metric that ranks methods and settings. Accuracy hardly moves for a rare outcome."""
        if not self.target.labels:
            return "r2"
        return "auc" if self.has_rare_outcome else "accuracy"

    def cells(self) -> pd.DataFrame:
        """The inputs and the target side by side, for finding copies of a row."""
        return pd.concat([self.inputs, pd.Series(self.target.values)], axis=1, ignore_index=True)

    def take(self, rows: Array) -> "Dataset":
        """The dataset of just these rows."""
        weighting, groups, times = self.weighting, self.groups, self.times
        return Dataset(
            self.inputs.iloc[rows].reset_index(drop=True),
            replace(self.target, values=self.target.values[rows]),
            None if self.weights is None else self.weights[rows],
            weighting=weighting and weighting._replace(source_rows=weighting.source_rows[rows]),
            groups=groups and groups._replace(numbers=groups.numbers[rows]),
            times=times and times._replace(values=times.values[rows]),
            text=self.text,
        )

    def inner_folds(self, seed: int, count: int = 5, holdout: float | None = None) -> list[Fold]:
        """Folds for a choice among training rows; fewer than `count` where there are few rows.

        Training rows may all be of one group or one time. They are then split without regard to it.
        """
        y = self.target.values
        most = np.bincount(y).max() if self.target.labels else len(y) // 2
        folds = None if holdout else int(np.clip(most, 2, count))
        groups = self.groups if self.groups and np.ptp(self.groups.numbers) else None
        times = self.times if self.times and len(np.unique(self.times.values)) > 1 else None
        return make_folds(y, Splitting(folds, holdout, seed=seed), groups, times)


def prepare(frame: pd.DataFrame, roles: Roles) -> Dataset:
    """Choose and type the inputs. No input is compared with the target, so nothing can leak."""
    roles = with_exact_names(roles, list(frame.columns))
    frame, notes = usable_rows(frame, roles.target, roles.weight)
    target = typed_target(frame[roles.target], roles)
    notes += [
        f"{label!r} counts as a class; if it marks a missing value, pass "
        + option("missing_texts", label, flag="missing-text")
        for label in target.labels
        if str(label).lower() in MISSING_WORDS
    ]
    notes += [
        f"{quoted_list(labels)} count as separate classes; if they are one, spell them alike"
        for labels in target.similar_labels()
    ]
    others = frame.drop(columns=[name for name in (roles.target, roles.weight) if name])
    repeated = _repeated_identifiers(others, roles)
    inputs, left_out = _inputs(others, roles, repeated)
    notes += left_out
    if inputs.empty:
        raise DataError("; ".join([f"no column is left to predict {roles.target!r} from", *notes]))
    if not any(column.nunique(dropna=False) > 1 for _, column in inputs.items()):
        raise DataError(f"no column to predict {roles.target!r} from varies; add one that does")
    return with_row_roles(Dataset(inputs, target, notes=notes), frame, roles, repeated)


def with_row_roles(
    table: Dataset, frame: pd.DataFrame, roles: Roles, identifiers: Sequence[str] = ()
) -> Dataset:
    """Add the weights, groups and times that `frame` holds to its typed inputs and target."""
    notes, times = list(table.notes), times_in(frame[roles.order_by]) if roles.order_by else None
    table = replace(table, times=times, text=roles.text)
    independent = option("independent", True)
    if roles.group_by:
        table = replace(table, groups=groups_by(frame, [roles.group_by]))
    elif identifiers and not roles.independent:
        groups = groups_by(frame, identifiers)
        table = replace(table, groups=groups)
        notes.append(
            f"{quoted_list(groups.columns)} repeats, so rows that share it are held out together "
            f"({option('group_by')} names another column, and {independent} none)"
        )
    if roles.weight:
        weighting, weights, weight_notes = weigh(frame, roles)
        table = replace(table.take(weighting.source_rows), weights=weights, weighting=weighting)
        notes += weight_notes
    if not (table.groups or roles.independent) and (copies := copied_rows(table.cells())):
        table = replace(table, groups=copies)
        notes.append(
            f"{pd.Series(copies.numbers).duplicated().sum():,} rows are copies of others, and "
            f"are held out with them ({independent} takes each for a case of its own)"
        )
    target = table.target.with_positive(roles.positive)
    return replace(table, target=target, notes=notes)


def _repeated_identifiers(frame: pd.DataFrame, roles: Roles) -> list[str]:
    """Dropped columns count too: dropping a patient's number does not make the rows unrelated."""
    unsuited = {*roles.text, *roles.ordinal, roles.order_by}
    names = [name for name in frame if name not in unsuited and not holds_dates(frame[name])]
    return repeated_identifiers(frame[names]) if names else []


def _inputs(
    frame: pd.DataFrame, roles: Roles, repeated: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The columns to predict from, and a note of each that is left out unasked."""
    declared = {*roles.nominal, *roles.ordinal, *roles.text, *roles.keep}
    unused = {*roles.drop, *({roles.group_by, roles.order_by} - set(roles.keep))}
    names = roles.use or [name for name in frame.columns if name not in unused]
    inputs, notes = {}, []
    for name in names:
        column = frame[name]
        if column.isna().all():
            notes.append(f"left out {name!r}: it is empty")
        elif name in declared:
            inputs[name] = typed_input(column, roles)
        elif holds_dates(column):
            notes.append(
                f"left out {name!r}: it holds dates; give it as a number, such as days, or test "
                f"on later rows with {option('order_by')}"
            )
        elif not roles.use and (name in repeated or identifies_rows(column, len(names))):
            remedy = f"{option('keep')} uses it"
            if name not in repeated and column.dtype.kind not in "iuf":
                remedy += f" as it is, and {option('text')} as free text"
            notes.append(f"left out {name!r}: it looks like an identifier ({remedy})")
        else:
            inputs[name] = typed_input(column, roles)
    return pd.DataFrame(inputs, copy=False), notes


def with_exact_names(roles: Roles, present: list[str]) -> Roles:
    """The roles with each column named as the table spells it. Conflicting roles are refused."""

    def exact(names: Sequence[str]) -> list[str]:
        return [present[find_columns([name], present)[0]] for name in names]

    roles = replace(
        roles,
        target=exact([roles.target])[0],
        nominal=exact(roles.nominal),
        ordinal=dict(zip(exact(list(roles.ordinal)), roles.ordinal.values(), strict=True)),
        text=exact(roles.text),
        use=list(dict.fromkeys(exact(roles.use))),
        keep=exact(roles.keep),
        drop=exact(roles.drop),
        weight=roles.weight and exact([roles.weight])[0],
        group_by=roles.group_by and exact([roles.group_by])[0],
        order_by=roles.order_by and exact([roles.order_by])[0],
    )
    used = {roles.target, roles.weight, *roles.nominal, *roles.ordinal, *roles.text, *roles.keep}
    if both := used & set(roles.drop):
        raise OptionError(f"the column {both.pop()!r} is both used and dropped; choose one")
    listed = [*set(roles.nominal), *roles.ordinal, *set(roles.text), roles.weight]
    twice = [name for name in listed if name and listed.count(name) > 1]
    if roles.target in (*roles.text, roles.weight, roles.group_by, roles.order_by):
        twice.append(roles.target)
    twice += [name for name in roles.use if name in (roles.target, roles.weight)]
    if twice:
        raise OptionError(f"the column {twice[0]!r} is given two roles; keep one")
    wanted = (*roles.use, roles.target, roles.group_by, roles.order_by)
    typed = (*roles.nominal, *roles.ordinal, *roles.text)
    if roles.use and (idle := [name for name in typed if name not in wanted]):
        raise OptionError(f"the column {idle[0]!r} is not used; add it to {option('use')}")
    return roles
