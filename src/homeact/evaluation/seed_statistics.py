"""The mean and standard deviation of runs that differ only in their seed."""

from collections.abc import Mapping

import pandas as pd

SEED_METRICS = ("accuracy", "f1")


def add_seed_statistics(table: pd.DataFrame, configurations: Mapping[str, str]) -> pd.DataFrame:
    """Add each configuration's statistics over its seeds to the rows of its completed runs.

    Args:
        table: A leaderboard's table.
        configurations: By entry name, the name of the entry's settings other than the seed.

    Returns:
        `table` with the columns `configuration`, `seed_count`, and `METRIC_mean` and `METRIC_std`
        for each of SEED_METRICS. The sample standard deviation of a single run is NaN.
    """
    completed = table[table["status"] == "ok"]
    names = completed["name"].map(configurations)
    groups = completed.groupby(names)
    statistics = {
        f"{metric}_{statistic}": groups[metric].transform(statistic)
        for metric in SEED_METRICS
        for statistic in ("mean", "std")
    }
    seed_counts = groups["accuracy"].transform("size").astype("Int64")
    return table.assign(configuration=names, seed_count=seed_counts, **statistics)
