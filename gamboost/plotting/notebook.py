"""A figure that a notebook shows once. Importing this module imports matplotlib."""

from matplotlib import get_backend, pyplot
from matplotlib.figure import Figure


class ShownOnce(Figure):
    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """A notebook shows a cell's value, and then all open figures. So this one closes."""
        if "inline" in get_backend():
            pyplot.close(self)
        return {}
