"""Drawing a panel as SVG, apart from pyplot and from the user's style."""

import re
import warnings
from collections.abc import Callable
from io import BytesIO

from gamboost.plotting.canvas import wrapped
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
_WIDTH, HEIGHT = 4.0, 3.0  # inches, at which the text is legible on a phone
LETTERS = 24  # of a name beside an axis
_CONTROLS = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")  # which XML forbids


def image(draw: Callable[[Axes], object], description: str, height: float = HEIGHT) -> Image:
    from matplotlib import style

    from gamboost.plotting.artists import MeasuredOnce, ShownOnce

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        warnings.filterwarnings("ignore", "constrained_layout not applied")  # beside long names
        figure = ShownOnce((_WIDTH, height), layout="constrained")
        draw(ax := figure.add_subplot(axes_class=MeasuredOnce))
        for text, width in (ax.xaxis.label, 34), (ax.yaxis.label, 30):
            text.set_text(wrapped(text.get_text(), width, 4))
        if ax.yaxis_inverted() and ax.get_xscale() == "linear":  # names leave this axis short
            ax.locator_params(axis="x", nbins=4)
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(file := BytesIO(), format="svg", dpi=150, metadata=blank)
    return Image(_CONTROLS.sub(b"", file.getvalue()), description)
