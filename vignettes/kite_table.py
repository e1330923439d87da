"""Runs the analysis of red_kite.py on a table of your own.

Give its path and its columns' roles. All other columns are covariates:

    python vignettes/red_kite.py --table kites.csv --response breeding --coordinates lon lat \\
        --decreasing conifer towns --ordinal towns=none,few,many --period period --ignore id \\
        --climate "bio*" "precip*" altitude
"""

import argparse
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd
from common import command_line
from simulated_kites import DECREASING

CLIMATE = ["precip*", "bio*", "altitude", "x[0-9]*"]


def kite_command_line() -> argparse.ArgumentParser:
    parser = command_line()
    parser.epilog = __doc__
    parser.add_argument(
        "--table",
        type=lambda path: Path(path).absolute(),
        help="a CSV file, in place of the simulated table",
    )
    parser.add_argument("--response", default="breeding")
    parser.add_argument("--coordinates", nargs=2, default=["lon", "lat"])
    parser.add_argument("--period", help="the column of the period, if the table has several")
    parser.add_argument("--decreasing", nargs="*", default=DECREASING)
    parser.add_argument("--ordinal", nargs="*", default=[], metavar="NAME[=LOW,...,HIGH]")
    parser.add_argument("--ignore", nargs="*", default=[])
    parser.add_argument("--climate", nargs="*", default=CLIMATE, help="the rest is land use")
    parser.add_argument("--buffer", type=float, default=0.1, help="in the coordinates' unit")
    return parser


def prepared(
    kites: pd.DataFrame, options: argparse.Namespace, parser: argparse.ArgumentParser
) -> pd.DataFrame:
    """The complete rows, with the types that the options give the columns."""
    ordinal = dict(entry.partition("=")[::2] for entry in options.ordinal)
    named = [options.response, *options.coordinates, *options.ignore, *options.decreasing, *ordinal]
    if options.period:
        named.append(options.period)
    if absent := [name for name in named if name not in kites]:
        parser.error(f"The table has no column {', '.join(absent)}.")
    for name, order in ordinal.items():
        if order:
            values = kites[name].map(str, na_action="ignore").astype("category")
            kites[name] = values.cat.reorder_categories(order.split(","), ordered=True)
        elif kites[name].dtype.kind in "iuf":
            kites[name] = pd.Categorical(kites[name], ordered=True)
        else:
            parser.error(f"Give the order of the levels, as in --ordinal {name}=low,middle,high.")
    if options.period:
        kites[options.period] = kites[options.period].astype("category")
    return kites.drop(columns=options.ignore).dropna().reset_index(drop=True)


def matching(names: list[str], patterns: list[str]) -> list[str]:
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]
