"""What a tutorial needs when it is run as a script.

The tutorials use this only in cells that are tagged "script", which the site neither runs nor
shows. So the code on a page is complete without it.
"""

import argparse
import builtins
import inspect
import linecache
import os
import re
import sys
from pathlib import Path

import matplotlib

_last_heading = None


def command_line() -> argparse.ArgumentParser:
    script = Path(sys.argv[0])
    parser = argparse.ArgumentParser(
        description=_heading(sys.argv[0], 2), formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--small", action="store_true", help="fewer runs, for a quick look")
    default = Path("figures") / script.stem
    parser.add_argument("--figures", type=Path, default=default, help="where figures go")
    return parser


def start(parser: argparse.ArgumentParser | None = None) -> argparse.Namespace:
    """Read the options, and move to the folder of figures, where the tutorial writes its files."""
    options = (parser or command_line()).parse_args()
    matplotlib.use("Agg")
    matplotlib.rcParams["savefig.dpi"] = 150
    options.figures.mkdir(parents=True, exist_ok=True)
    builtins.print(f"Figures and other files go to {options.figures}")
    sys.argv[0] = os.path.abspath(sys.argv[0])
    os.chdir(options.figures)
    return options


def print(*results: object) -> None:
    """Print results under the heading of their section, since a terminal shows no text."""
    global _last_heading
    heading = _heading(sys.argv[0], inspect.stack(0)[1].lineno)
    if heading != _last_heading:
        builtins.print(f"\n== {heading}")
        _last_heading = heading
    builtins.print()
    builtins.print(*results)


def _heading(script: str, line: int) -> str:
    """The last Markdown heading up to that line of a script."""
    return re.findall(r"(?m)^# #+ (.*)", "".join(linecache.getlines(script)[:line]))[-1]
