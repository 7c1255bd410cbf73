"""The keywords of `treec.train` and `treec.evaluate`. Nothing heavy is imported, for `--help`."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypeAlias, TypedDict

from msgspec import Meta

from treec.files import PathLike

SINGLE_TREE_METHODS = ("cart", "chaid", "exhaustive-chaid", "c45")
OWN_METHODS = (*SINGLE_TREE_METHODS, "compact")
TREE_METHODS = (*OWN_METHODS, "forest", "adaboost", "xgboost", "lightgbm")
METHODS = (*TREE_METHODS, "knn", "lda", "naive-bayes")  # these three do not become C

FrameOrPath: TypeAlias = Any  # a pandas, Polars or Arrow frame, or the path of a table file
Name = str | int  # of a column
Names = Name | Sequence[Name]
Value = str | int | float | bool  # a class, or a level of an ordered column
Proportion = Annotated[float, Meta(gt=0, le=1)]
Count = Annotated[int, Meta(ge=1)]
Several = Annotated[int, Meta(ge=2)]


class FitOptions(TypedDict, total=False):
    """Each is the command's option of the same name. None leaves the default, except in `prune`."""

    # Columns. Those that are not listed are typed by their cells.
    task: Literal["classify", "regress"]  # by default words, or up to 10 integers, are classes
    positive: Value  # the class that sensitivity is about
    nominal: Names  # categories in no order, such as codes
    ordinal: Names | Mapping[Name, Sequence[Value]]  # ordered columns, or each with its levels
    text: Names  # free text that lists things
    use: Names  # the only columns to predict from
    drop: Names  # columns to leave out
    keep: Names  # columns to use though they look like identifiers
    # Rows
    weight: Name  # the column of weights
    weight_type: Literal["frequency", "sampling"]  # counts of cases, or a survey's weights
    independent: bool  # each row is a case of its own, though identifiers or rows repeat
    order_by: Name  # train on rows that are earlier in this column, and test on later ones
    # Recordings of a sensor, with a row for each instant
    window: Count  # fit on the features of windows of this many samples
    step: Count  # the samples from one window's start to the next; by default half a window
    recording: Name  # the column that names each row's recording
    scale: Annotated[float, Meta(gt=0)] | Sequence[float]  # what makes readings int16 samples
    # The method
    preset: Literal["spss"]  # SPSS's size limits, for CHAID and CART; other keywords override it
    costs: Mapping[Any, float]  # of errors, by actual class or by (actual, predicted); others 1
    max_depth: Count  # the most splits from the root to a leaf
    min_samples_split: Several  # the fewest rows in a node that may split
    min_samples_leaf: Count  # the fewest rows in a leaf
    trees: Count  # how many trees an ensemble, or boosted C4.5, has
    first_split: Name  # the column that CHAID must split on first
    criterion: str  # gini, twoing or ordered-twoing for CART; gain-ratio or gain for C4.5
    confidence: Proportion  # C4.5's pruning; lower prunes more
    prune: Literal["cv", "holdout", "none"] | None  # by cost-complexity; CART's default is "cv"
    settings: Mapping[str, Any]  # any other parameter of the estimator (the command's --set)
    search: bool  # choose the main settings by cross-validation
    grid: Mapping[str, Sequence[Any]]  # values to choose among, for each setting
    # A budget on a chip, for the method "compact"
    cpu: str  # the microcontroller
    max_flash: Count  # the most bytes that the linked `predict` may take
    max_instructions: Count  # the most that it may take for any row; cycles on AVR
    input_type: Literal["float", "double", "int8", "uint8", "int16", "uint16", "int32"]  # of the C
    # Cleaning
    impute: bool  # fill gaps with the mean, or the commonest category
    outliers: Annotated[float, Meta(gt=0)]  # numbers this many deviations out count as missing
    rare: Proportion  # categories in fewer rows than this count as missing
    max_missing: Annotated[float, Meta(ge=0, le=1)]  # drop columns that lack more
    bins: Several  # cut numbers into this many bins of equal size
    cuts: Mapping[Name, Sequence[float]]  # cut these columns at these values
    # Free text
    similarity: Proportion  # how alike the spellings in a group must be
    abbreviations: Mapping[str, str] | PathLike  # words, and what each stands for
    conjunctions: str | Sequence[str]  # words between items
    groups: FrameOrPath  # a corrected `Training.spelling_groups`, in pandas or in a file
    # Fewer columns
    select: Literal["pca-importance", "varimax"]  # choose columns by their principal components
    select_with: str  # the method that scores pca-importance's subsets
    variance: Proportion  # how much of the variance the components must hold
    project: Literal["lda", "pca"]  # replace the columns by a projection of them
    # Scoring
    folds: Several  # cross-validate with this many folds
    holdout: Proportion  # hold out this much of the rows instead
    test: FrameOrPath  # score on this table instead
    repeats: Count  # split afresh this many times
    seed: Annotated[int, Meta(ge=0, le=2**31 - 1)]  # for the splits and the methods
    # Reading a file, where its contents leave doubt. `missing_texts` also applies to a frame.
    separator: str
    decimal: str
    encoding: str
    skip_rows: int  # lines above the header
    header: bool  # whether the first row names the columns
    missing_texts: Value | Sequence[Value]  # cells that mean a missing value: TEXT or COLUMN=TEXT
    sheet: str


class Assignment(dict[Any, Any]):
    """An option's value, for a message: {"a": [1, 2]} in Python, and a=1,2 in a command."""

    def __str__(self) -> str:
        [(name, value)] = self.items()
        return f"{name}={','.join(value) if isinstance(value, list) else value}"
