"""Fitting a model to a table, and comparing methods on one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from treec.api.loading import load
from treec.errors import DataError, OptionError, import_optional, option
from treec.files import PathLike, write_files
from treec.fit.evaluation.experiment import StageProgress, ignore_progress, open_experiment
from treec.fit.evaluation.saved import score_saved
from treec.fit.report.results import Evaluation, Training
from treec.fit.training.config import ExperimentConfig, make_config
from treec.fit.training.options import METHODS, TREE_METHODS, FitOptions, FrameOrPath, Name
from treec.fit.training.reading import is_path
from treec.ir.file import dumps
from treec.keywords import with_checked_keywords

_CART_ALONE = ("cart",)
_MOST_ROWS_FOR_FOLDS = 10_000  # above this, one holdout set is precise enough, and quicker


@with_checked_keywords
def evaluate(
    table: FrameOrPath,
    target: Name | None = None,
    methods: Sequence[str] | None = _CART_ALONE,
    group_by: Name | None = None,
    *,
    model: Any = None,
    trust_pickle: bool = False,
    strict: bool = True,
    for_report: bool = False,
    progress: StageProgress | None = None,
    **options: Unpack[FitOptions],
) -> Evaluation:
    """Compare methods on held-out rows of a table, by 10-fold cross-validation by default.

    `table` is a pandas, Polars or Arrow frame, or a file's path, and `target` is its column to
    predict. `methods` are among cart, chaid, exhaustive-chaid, c45, compact, forest, adaboost,
    xgboost, lightgbm, knn, lda and naive-bayes; None means cart, chaid and, for classes, c45. With
    `max_flash` or `max_instructions`, the default is compact. Rows that
    share a value of `group_by` are held out together; by default, a repeated identifier's are.
    A frame is read as its file would be: text that spells numbers counts as numbers, and dates are
    left out. A Categorical keeps its labels and their order.

    With `model`, which is anything that `treec.load` takes with `trust_pickle` and `strict`,
    nothing is fitted: that model is scored on every row. `target` is by default the model's own.

    `for_report` measures in the same pass what `.report()` would otherwise fit again for.
    `progress(stage, done)` is called with the name of a stage and a number from 0 to 1. The other
    keywords, `treec.FitOptions`, are the options that `treec evaluate --help` describes.
    """
    config, progress = _config(target, group_by, options, for_report), progress or ignore_progress
    if model is not None:
        if (methods and methods is not _CART_ALONE) or config.asks_for_fitting:
            raise OptionError("a saved model is scored as it is; leave out the options for fitting")
        loaded = load(model, trust_pickle=trust_pickle, strict=strict)
        title = Path(model).name if is_path(model) else "model"
        return Evaluation(score_saved(loaded, title, table, config))
    chosen = [methods] if isinstance(methods, str) else list(methods or ())
    _require_known(chosen, METHODS)
    if config.pipeline.has_budget and (not chosen or methods is _CART_ALONE):
        chosen = ["compact"]
    experiment = open_experiment(table, config)
    usual = ["cart", "chaid", "c45"] if experiment.table.target.labels else ["cart", "chaid"]
    experiment.choose(chosen or usual)
    experiment.splitting = config.splitting.by_default(folds=10)
    experiment.score(progress, importances=for_report)
    if for_report or "compact" in chosen:  # for the curve of budgets
        experiment.fit(progress)
    return Evaluation(experiment)


@with_checked_keywords
def train(
    table: FrameOrPath,
    target: Name | None = None,
    method: str | None = None,
    group_by: Name | None = None,
    *,
    evaluate: bool = True,
    output: PathLike | None = None,
    for_report: bool = False,
    progress: StageProgress | None = None,
    **options: Unpack[FitOptions],
) -> Training:
    """Fit a model on every row of a table, as `treec fit` does, and score it on held-out rows.

    `method` is cart, chaid, exhaustive-chaid, c45, compact, forest, adaboost, xgboost or lightgbm.
    The default is cart, or compact if `max_flash` or `max_instructions` gives a budget. The
    metrics come from fitting again on five folds or, above 10,000 rows, on three quarters of the
    rows; `evaluate=False` skips that. `output` is a file that the model is saved to before the
    scoring begins. With `window`, `table` holds a sensor's samples, and may be a folder with a file
    or subfolder for each class, which needs no `target`. The other arguments are those of
    `treec.evaluate`.
    """
    config, progress = _config(target, group_by, options, for_report), progress or ignore_progress
    needs_scores = for_report or config.test is not None
    if needs_scores and not evaluate:
        remedy = f"leave out {option('evaluate', False)}"
        raise OptionError(f"a report and a test table are for held-out metrics; {remedy}")
    method = method or ("compact" if config.pipeline.has_budget else "cart")
    _require_known([method], TREE_METHODS)
    experiment = open_experiment(table, config)
    experiment.choose([method])
    if len(experiment.table.inputs) <= _MOST_ROWS_FOR_FOLDS:
        experiment.splitting = config.splitting.by_default(folds=5)
    else:
        experiment.splitting = config.splitting.by_default(holdout=0.25)
    experiment.fit(progress)
    if output is not None:
        write_files({Path(output): dumps(experiment.models[method])})
    if evaluate:
        try:
            experiment.score(progress, importances=for_report)
        except DataError as error:
            if needs_scores:
                raise
            experiment.note([f"there are no held-out metrics: {error}"])
    return Training(experiment)


def _config(
    target: Name | None, group_by: Name | None, options: FitOptions, for_report: bool
) -> ExperimentConfig:
    if scorer := options.get("select_with"):
        _require_known([scorer], METHODS)
    if for_report:  # say that it is missing before the work, not after
        import_optional("matplotlib", "plot", "a report")
    return make_config({"target": target, "group_by": group_by, **options})


def _require_known(methods: Sequence[str], known: Sequence[str]) -> None:
    if unknown := [method for method in methods if method not in known]:
        raise OptionError(f"cannot use the method {unknown[0]!r}; choose from {', '.join(known)}")
