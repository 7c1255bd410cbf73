"""The parts of CatBoost's JSON that decide a prediction. It writes some empty lists as null."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from treec.ir import Label

Index = Annotated[int, Meta(ge=0, lt=1 << 31)]
Hash = Annotated[int, Meta(ge=-(1 << 31), lt=1 << 32)]  # written signed in some fields


class ColumnInfo(Struct, kw_only=True):
    feature_index: Index  # among the columns of its own kind
    flat_feature_index: Index
    feature_id: str = ""


class NumberColumn(ColumnInfo):
    borders: list[float] | None = None
    has_nans: bool = False
    nan_value_treatment: str = "AsIs"


class CategoryColumn(ColumnInfo):
    values: list[Hash] | None = None  # those that one-hot splits test


class CtrElement(Struct, frozen=True):
    """One part of the combination that a statistic is kept for."""

    combination_element: str
    cat_feature_index: Index = 0
    float_feature_index: Index = 0
    border: float = 0.0
    value: Hash = 0


class Statistic(Struct):
    """A category statistic, which CatBoost calls a CTR, and its borders."""

    identifier: str
    ctr_type: str
    elements: tuple[CtrElement, ...]
    borders: list[float]
    prior_numerator: float
    prior_denomerator: float  # CatBoost's spelling
    scale: float
    shift: float
    target_border_idx: Index


class Counts(Struct):
    hash_map: list[str | float]  # a key as text, then its counts, and so on
    hash_stride: Index
    counter_denominator: Index


class Name(Struct):
    hash: Hash
    value: str


class FeaturesInfo(Struct):
    float_features: list[NumberColumn] = []
    categorical_features: list[CategoryColumn] = []
    ctrs: list[Statistic] = []
    cat_features_hash: list[Name] | None = None
    text_features: list[object] = []
    embedding_features: list[object] = []


class SplitInfo(Struct, frozen=True):
    split_type: str
    split_index: Index = 0
    float_feature_index: Index = 0
    cat_feature_index: Index = 0
    border: float = 0.0
    value: Hash = 0


class SymmetricTree(Struct):
    leaf_values: list[float]
    leaf_weights: list[float] | None = None
    splits: list[SplitInfo] | None = None


class NestedNode(Struct):
    split: SplitInfo | None = None
    left: "NestedNode | None" = None
    right: "NestedNode | None" = None
    value: float | list[float] | None = None
    weight: float = 0.0


class Loss(Struct):
    type: str


class ClassParams(Struct):
    class_label_type: str = ""
    class_names: list[Label] = []
    class_to_label: list[float] = []
    classes_count: Index = 0


class CtrSetting(Struct):
    ctr_type: str


class CtrSettings(Struct):
    """The kinds of statistic that training could choose from."""

    simple_ctrs: list[CtrSetting] = []
    combinations_ctrs: list[CtrSetting] = []
    per_feature_ctrs: dict[str, list[CtrSetting]] | None = None


class Params(Struct):
    cat_feature_params: CtrSettings | None = None
    loss_function: Loss | None = None
    data_processing_options: ClassParams | None = None  # where old files name their classes


class ModelInfo(Struct):
    """Each record here is an object in some files, and JSON inside a string in others."""

    params: Params | str | None = None
    loss_function: Loss | str | None = None
    class_params: ClassParams | str | None = None
    multiclass_params: ClassParams | str | None = None
    binclass_probability_threshold: float | str = 0.5
    catboost_version_info: str = ""


class ModelJson(Struct):
    features_info: FeaturesInfo
    model_info: ModelInfo = msgspec.field(default_factory=ModelInfo)
    oblivious_trees: list[SymmetricTree] = []
    trees: list[NestedNode] = []
    ctr_data: dict[str, Counts] | None = None
    scale_and_bias: tuple[float, float | list[float]] = (1.0, 0.0)
