"""The command line and the output that all vignettes share."""

import argparse
import sys
from pathlib import Path
from typing import Any

import matplotlib

matplotlib.use("Agg")


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--small", action="store_true", help="fewer runs, for a quick look")
    default = Path("figures") / Path(sys.argv[0]).stem
    parser.add_argument("--figures", type=Path, default=default, help="where figures go")
    return parser


def show(title: str, result: Any) -> None:
    print(f"\n== {title}\n\n{result.to_string() if hasattr(result, 'to_string') else result}")


def save(figure: Any, path: Path) -> None:
    from matplotlib import pyplot

    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)
    pyplot.close(figure)
    print(f"Wrote {path}")
