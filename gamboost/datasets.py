"""The example tables. They keep their own licences and credits: see data/README.md."""

from pathlib import Path

import pandas as pd

from gamboost.errors import one_of

__all__ = ["NAMES", "load"]

NAMES = (
    "aquabirds",
    "bodyfat",
    "breeding_birds",
    "dutch_boys",
    "forest_birds",
    "gapminder",
    "gbsg2",
    "wpbc",
)
_ORDERED = {"tgrade": ["I", "II", "III"]}
_CATEGORIES = {
    "breeding_birds": ["site", "period"],
    "gapminder": ["country", "continent"],
    "gbsg2": ["horTh", "menostat", "tgrade"],
    "wpbc": ["status"],
}


def load(name: str) -> pd.DataFrame:
    """One of `NAMES`, with its categories and dates declared.

    >>> gb.datasets.load("gbsg2")["tgrade"].cat.ordered
    True
    """
    package = Path(__file__).parent
    # A wheel holds the tables inside the package, and a checkout beside it.
    folder = package / "data" if (package / "data").is_dir() else package.parent / "data"
    table = pd.read_csv(folder / f"{one_of('name', name, NAMES)}.csv")
    for column in _CATEGORIES.get(name, []):
        table[column] = pd.Categorical(table[column], _ORDERED.get(column), column in _ORDERED)
    if "Date" in table:
        table["Date"] = pd.to_datetime(table["Date"])
    return table
