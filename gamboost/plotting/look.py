"""What a user may change about a plot: its words, its limits and matplotlib's styles."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from gamboost.errors import interval

Labels: TypeAlias = Mapping[str, str] | None
Limits: TypeAlias = tuple[float, float] | None
Style: TypeAlias = dict[str, Any]  # matplotlib's keywords
_OF_MAPS = {"cmap", "vmin", "vmax"}


@dataclass(frozen=True)
class Look:
    labels: Mapping[str, str] = field(default_factory=dict)
    ylim: Limits = None
    style: Style = field(default_factory=dict)

    @classmethod
    def of(cls, labels: Labels, ylim: Limits, style: Style) -> "Look":
        from matplotlib.cbook import normalize_kwargs
        from matplotlib.lines import Line2D

        if not isinstance(labels, Mapping | None):
            raise ValueError(f"labels must map names to the texts to show, unlike {labels!r}.")
        style = normalize_kwargs(style, Line2D)
        for key in style.keys() - _OF_MAPS:
            if not hasattr(Line2D, f"set_{key}"):
                raise TypeError(f"{key!r} is no argument of this plot, and no matplotlib style.")
        texts = {str(name): str(text) for name, text in (labels or {}).items()}
        return cls(texts, None if ylim is None else interval("ylim", ylim), style)

    def text(self, name: object) -> str:
        return self.labels.get(str(name), str(name))

    def marks(self, **defaults: object) -> Style:
        """The style of lines, points and bars."""
        return defaults | {key: x for key, x in self.style.items() if key not in _OF_MAPS}

    def colours(self, **defaults: object) -> Style:
        """The style of maps."""
        return defaults | {key: x for key, x in self.style.items() if key in _OF_MAPS}


PLAIN = Look()


class Caption(NamedTuple):
    """A term in a reader's words, as in "lon, lat by period"."""

    label: str
    columns: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    kind: str = ""  # if another term has the same columns
    parameter: str = ""  # if several are shown together

    def text(self, look: Look) -> str:
        if self.label in look.labels or not self.columns:
            return look.text(self.label)
        own, by = (", ".join(map(look.text, names)) for names in (self.columns, self.by))
        text = own + f" by {by}" * bool(by) + f" ({self.kind})" * bool(self.kind)
        return f"{look.text(self.parameter)}: {text}" if self.parameter else text


Captions: TypeAlias = Mapping[str, Caption]  # by label


def captioned(labels: list[str], captions: Captions, look: Look) -> list[str]:
    return [captions.get(label, Caption(label)).text(look) for label in labels]
