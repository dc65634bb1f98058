"""The segmentation rows, one for each method, class and seed, summed up in several ways."""

import textwrap

import pandas
from pandas import DataFrame

SCORES = ["accuracy", "IoU", "IoU (present)"]
CLAIMS = {
    "curvature": ("O-CNN(6)", "+ curvature"),
    "CRF": ("+ curvature", "+ CRF"),
    "ours": ("+ CRF", "ours"),
}


def _first_seed(rows: DataFrame) -> DataFrame:
    """Only some classes have more seeds. They must not count for more in a mean."""
    return rows[rows["seed"] == rows["seed"].min()]


def summary(rows: DataFrame) -> DataFrame:
    """A row per method: each score in percent as a mean over shapes, then over classes; and the cost."""
    first = _first_seed(rows)
    methods = first.groupby("method", sort=False)
    weighted = first[SCORES].mul(first["shapes"], axis=0).groupby(first["method"], sort=False).sum()
    table = pandas.concat(
        [
            weighted.div(methods["shapes"].sum(), axis=0),
            methods[SCORES].mean().add_prefix("class "),
            methods[["CPU seconds"]].sum(),
        ],
        axis=1,
    ).round(1)
    table.attrs = dict(rows.attrs)
    return table


def per_class(rows: DataFrame, score: str = "IoU") -> DataFrame:
    """A row per class and a column per method."""
    if score not in SCORES:
        raise ValueError(f"score must be one of {', '.join(SCORES)}, not {score!r}.")
    return _first_seed(rows).pivot_table(score, "class", "method", sort=False).round(1)


def effects(rows: DataFrame, score: str = "IoU") -> DataFrame:
    """What curvature, the CRF and our model each add, in the classes that have several seeds.

    For each, the mean gain over the row before it, and the gain's standard deviation over the seeds.
    """
    repeated = rows[rows.groupby("class")["seed"].transform("nunique") > 1]
    scores = repeated.pivot(index=["class", "seed"], columns="method", values=score)
    gains = DataFrame(
        {name: scores[b] - scores[a] for name, (a, b) in CLAIMS.items() if {a, b} <= set(scores)}
    )
    if gains.empty:
        return DataFrame()
    together = pandas.concat({"mean of these": gains.groupby("seed").mean()}, names=["class"])
    return pandas.concat([gains, together]).groupby("class", sort=False).agg(["mean", "std"]).round(1)


def report(rows: DataFrame) -> str:
    tables = {
        "Means over shapes, and over classes": summary(rows),
        **{f"{score} by class": per_class(rows, score) for score in SCORES},
        "IoU gained, over the seeds": effects(rows),
    }
    parts = [f"{title}\n{table.to_string()}" for title, table in tables.items() if not table.empty]
    return "\n\n".join([textwrap.fill(rows.attrs["about"], 110), *parts])
