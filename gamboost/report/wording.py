"""Numbers and lists as a sentence or a table shows them."""

import math
from collections.abc import Iterable

from gamboost.plotting.look import Look

MINUS = "\N{MINUS SIGN}"
NOTHING = "\N{EN DASH}"


def number(value: float, digits: int = 3) -> str:
    """With so many significant digits, or all that stand before the point."""
    if not math.isfinite(value):
        return NOTHING if math.isnan(value) else MINUS * bool(value < 0) + "∞"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}".replace("-", MINUS) if value else "0"
    return fixed(value, _decimals(value, digits))


def with_interval(estimate: float, lower: float, upper: float) -> tuple[str, str]:
    """An estimate and its interval, to the second digit of the distance to the nearer end."""
    margin = min(estimate - lower, upper - estimate)
    if margin > 1e-5 and upper - lower < min(1e9, 1e3 * margin) and lower != 0:
        decimals = max(_decimals(margin, 2), _decimals(lower, 1) * (0.0001 < lower < margin))
        texts = [fixed(x, decimals) for x in (estimate, lower, upper)]
    else:
        texts = [number(x) for x in (estimate, lower, upper)]
    return texts[0], f"{texts[1]} to {texts[2]}"


def ratio_with_interval(estimate: float, lower: float, upper: float) -> tuple[str, str]:
    """With two decimals, as is the custom, unless those say too little or too much."""
    if 0.05 < lower < upper - 0.05 and upper < 100:
        return f"{estimate:.2f}", f"{lower:.2f} to {upper:.2f}"
    return with_interval(estimate, lower, upper)


def _decimals(value: float, digits: int) -> int:
    return max(digits - 1 - int(f"{value:.{digits - 1}e}".partition("e")[2]), 0)


def fixed(value: float, decimals: int) -> str:
    return f"{value:z,.{decimals}f}".replace("-", MINUS)


def percent(share: float) -> str:
    if math.isnan(share):
        return NOTHING
    return "< 0.1%" if 0 < share < 0.0005 else fixed(100 * share, 1) + "%"


def p_value(p: float) -> str:
    if math.isnan(p):
        return NOTHING
    return "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}" + "s" * bool(count != 1)


def listing(items: Iterable[str], most: int = 12) -> str:
    """As in "a, b and c". Of a long list, the first few and the number of the others."""
    texts = list(dict.fromkeys(items))
    if len(texts) > most:
        texts = [*texts[: most - 2], f"{len(texts) - most + 2:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def with_yes_and_no(look: Look) -> Look:
    """With words for booleans, which arrive in R's spelling and in Python's."""
    words = dict[str, str]()
    for name, word in ("True", "yes"), ("False", "no"):
        text = look.labels.get(name, look.labels.get(name.upper(), word))
        words |= {name: text, name.upper(): text}
    return Look({**words, **look.labels})


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + " …"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
