"""Drawing a panel as SVG, apart from pyplot and from the user's style."""

import re
import warnings
from collections.abc import Callable
from io import BytesIO

from gamboost.report.blocks import Image
from gamboost.results import Axes

_STYLE = {
    "svg.fonttype": "none",  # so that the browser sets the text, in any script
    "svg.hashsalt": "gamboost",  # so that the ids are the same each time
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.labelsize": "small",
    "ytick.labelsize": "small",
}
_WIDTH = 4.0  # inches, at which the text is legible on a phone
_CONTROLS = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")  # which XML forbids


def image(draw: Callable[[Axes], object], description: str, height: float = 3.0) -> Image:
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        warnings.filterwarnings("ignore", "constrained_layout not applied")  # beside long names
        figure = Figure((_WIDTH, height), layout="constrained")
        draw(figure.add_subplot())
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(file := BytesIO(), format="svg", dpi=150, metadata=blank)
    return Image(_CONTROLS.sub(b"", file.getvalue()), description)
