"""Target statistics (CTRs), worked out at import for every combination seen in training.

Trees only compare a statistic with its borders, so a table need hold only its rank among them.
"""

import numpy as np

from treec.errors import UnsupportedError
from treec.importers.catboost.schema import Counts, Statistic
from treec.ir import Array
from treec.ir.arrays import demand

_EMPTY_BUCKET = -1


def rank_table(statistics: list[Statistic], data: dict[str, Counts]) -> tuple[Array, Array]:
    """The keys of one combination, and a line of ranks for each key and then for any other."""
    names = dict.fromkeys(statistic.identifier for statistic in statistics)
    demand(names.keys() <= data.keys(), "a category statistic lacks its table")
    tables = {name: _read_counts(data[name]) for name in names}
    keys = np.unique(np.concatenate([own_keys for own_keys, _ in tables.values()]))
    ranks = np.empty((len(keys) + 1, len(statistics)), np.int64)
    for place, statistic in enumerate(statistics):
        own_keys, counts = tables[statistic.identifier]
        own_ranks = _ranks(statistic, counts, data[statistic.identifier].counter_denominator)
        ranks[:, place] = own_ranks[-1]
        ranks[np.searchsorted(keys, own_keys), place] = own_ranks[:-1]
    telling = (ranks[:-1] != ranks[-1]).any(1)
    return keys[telling], ranks[np.append(telling, True)]


def _read_counts(table: Counts) -> tuple[Array, Array]:
    """A table's keys, and their counts with a last line of zeros."""
    cells, stride = table.hash_map, table.hash_stride
    whole = 1 < stride <= max(len(cells), 3) and len(cells) % stride == 0
    demand(whole, "a table of category statistics is cut off")
    keys = np.array([int(key) for key in cells[::stride]], np.uint64).view(np.int64)
    counts = np.array([cells[column::stride] for column in range(1, stride)], np.float64).T
    filled = keys != _EMPTY_BUCKET
    return keys[filled], np.vstack([counts[filled], np.zeros(stride - 1)])


@np.errstate(all="ignore")
def _ranks(statistic: Statistic, counts: Array, denominator: int) -> Array:
    border = statistic.target_border_idx
    match statistic.ctr_type:
        case "Borders":
            good, total = counts[:, border + 1 :].sum(1), counts.sum(1)
        case "Buckets":
            good, total = counts[:, border : border + 1].sum(1), counts.sum(1)
        case "Counter" | "FeatureFreq":
            good, total = counts[:, 0], np.full(len(counts), denominator)
        case "BinarizedTargetMeanValue" | "FloatTargetMeanValue":
            good, total = counts[:, 0], counts[:, -1]
        case other:
            raise UnsupportedError(
                f"CatBoost's category statistic {other!r} is not supported; train without it"
            )
    single = np.float32
    share = (good.astype(single) + single(statistic.prior_numerator)) / (
        total.astype(single) + single(statistic.prior_denomerator)
    )
    value = (share + single(statistic.shift)) * single(statistic.scale)
    ranks = np.searchsorted(np.sort(np.array(statistic.borders, single)), value)
    return np.where(np.isnan(value), 0, ranks)
