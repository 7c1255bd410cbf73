"""Target statistics (CTRs), worked out at import for every combination seen in training.

Trees only compare a statistic with its borders, so a table need hold only its rank among them.
"""

import numpy as np

from treec.errors import UnsupportedError
from treec.importers.catboost.schema import Statistic
from treec.importers.catboost.tables import CountTable
from treec.ir import Array
from treec.ir.guards import require_limit

MAX_RANKS = 200_000_000  # in one table


def rank_table(statistics: list[tuple[Statistic, CountTable]]) -> tuple[Array, Array]:
    """The keys of one combination, and a row of ranks for each key and then for any other."""
    keys = np.unique(np.concatenate([table.keys for _, table in statistics]))
    require_limit(len(keys) * len(statistics), MAX_RANKS, "ranks in one table")
    ranks = np.empty((len(keys) + 1, len(statistics)), np.int32)
    for index, (statistic, table) in enumerate(statistics):
        own_ranks = _ranks(statistic, np.pad(table.counts, ((0, 1), (0, 0))), table.denominator)
        ranks[:, index] = own_ranks[-1]
        ranks[np.searchsorted(keys, table.keys), index] = own_ranks[:-1]
    telling = (ranks[:-1] != ranks[-1]).any(1)
    return keys[telling], ranks[np.append(telling, True)]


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
    ratio = (good.astype(single) + single(statistic.prior_numerator)) / (
        total.astype(single) + single(statistic.prior_denomerator)
    )
    value = (ratio + single(statistic.shift)) * single(statistic.scale)
    ranks = np.searchsorted(np.sort(np.array(statistic.borders, single)), value)
    return np.where(np.isnan(value), 0, ranks)
