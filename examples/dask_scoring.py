"""Score a partitioned Parquet table on a Dask cluster.

    python examples/dask_scoring.py MODEL PARQUET_FOLDER OUTPUT_FOLDER [--scheduler ADDRESS]

The predictor is sent to each worker once, where it builds itself for that worker's CPU. Without an
address, two worker processes are started on this machine.
"""

import argparse

import dask.dataframe as dd
import pandas as pd
from dask.distributed import Client

import treec


def score_partition(partition, predictor):
    return pd.DataFrame({"prediction": predictor.predict(partition)}, index=partition.index)


def score(client, model, source, target):
    predictor = treec.compile(model, threads=1)  # Dask already runs a task on each core
    table = dd.read_parquet(source)
    sent = client.scatter(predictor, broadcast=True, hash=False)
    layout = score_partition(table.head(1), predictor)
    table.map_partitions(score_partition, sent, meta=layout).to_parquet(target)


def main():
    parser = argparse.ArgumentParser(description="Score partitioned Parquet with Dask.")
    for name in ("model", "source", "target"):
        parser.add_argument(name)
    parser.add_argument("--scheduler", help="the address of a running cluster")
    arguments = parser.parse_args()
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(arguments.scheduler) if arguments.scheduler else Client(**local) as client:
        score(client, arguments.model, arguments.source, arguments.target)


if __name__ == "__main__":
    main()
