"""Text columns that were not meant as levels: numbers with stray cells, dates, and slips."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np

from gamboost.errors import some
from gamboost.frame.columns import NUMBER, Factor, tidy
from gamboost.frame.expression import Name
from gamboost.linalg.native import Array

_FEW = 20  # levels, up to which dates and amounts such as "5 mg" are a plausible factor
_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_DATE = re.compile(
    r"(\d{4}([-/]\d\d?(?!\d)|\W?[QW]\d)|\d{1,4}([-/.])\d\d?\3\d{1,4}(?!\d)|\d\d?:\d\d"
    rf"|(\d\d?\W{{0,2}})?{_MONTH}\W{{0,2}}\d|\d{{4}}\W{_MONTH}).*",
    re.IGNORECASE,
)
# A number with separators, a bound, a currency or a unit, as in "1,500", "<0.5", "$3" or "12 kg".
# The escapes are a typeset minus, and the signs for "at most" and "at least".
_AMOUNT = re.compile(
    r"[-+\u2212<>\u2264\u2265~(']?\s*[$€£¥]?\s*[-\u2212]?(\d[\d,.'’\s]*|[.,]\d+)([eE][-+]?\d+)?"
    r"([-%‰$€£*)]|(?<=\s)[^\d\s]{1,6})?"
    r"|[-\u2212]?\d+[.,]\d+\D{1,6}"
)


def require_levels(factor: Factor, name: str, is_declared: bool) -> None:
    """Refuse a factor that is likely to be numbers or dates, and show the cell that made it text.

    Declared categories stand, unless most rows have one of their own.
    """
    factor = factor.observed()
    rows = np.bincount(factor.codes + 1)[1:]
    if factor.ordered or not len(rows) or not all(isinstance(x, str) for x in factor.levels):
        return
    is_scattered = len(rows) > max(rows.sum() / 2, _FEW)
    if is_declared and not is_scattered:
        return
    labels = [text.strip() for text in factor.labels]
    other_way = f"If these are levels, write factor({Name(name)}), or make the column a category."
    if is_scattered:
        other_way = "If it is an identifier, leave it out."
    if len(rows) > _FEW and rows @ (are_dates := _match(_DATE, labels)) >= 0.9 * rows.sum():
        raise ValueError(
            f"{name!r} holds dates or times as text, such as {labels[are_dates.argmax()]!r}. "
            f"Convert them with pd.to_datetime(..., format=...). {other_way}"
        )
    if fault := _numbers_as_text(labels, rows):
        raise ValueError(f"{name!r} holds {fault} {other_way}")


def require_one_spelling(factor: Factor, name: str) -> None:
    """Among a few levels, "west" beside "West" is a slip. Short codes, as of genotypes, are not."""
    if len(factor.levels) > _FEW:
        return
    rows, known = (
        np.bincount(factor.codes + 1, minlength=len(factor.levels) + 1)[1:],
        dict[str, tuple[str, int]](),
    )
    for text, count in zip(factor.labels, rows, strict=True):
        twin, other = known.setdefault(key := tidy(text).casefold().rstrip("."), (text, count))
        if twin != text and (len(key) > 2 or min(count, other) < max(count, other) / 20):
            raise ValueError(
                f"{name!r} has the levels {twin!r} and {text!r}. If they are the same, spell them "
                "alike. If not, make the column a category."
            )


def _numbers_as_text(labels: list[str], rows: Array) -> str:
    """What is wrong and how to mend it, or nothing. `rows` counts each label."""
    plain = _match(NUMBER, labels)
    amounts = plain | _match(_AMOUNT, labels)
    if plain.all():
        fault = f"numbers as text, such as {labels[0]!r}. Convert them with pd.to_numeric(...)."
        return fault if _are_measured(labels, rows) else ""
    stray, share = list(compress(labels, ~amounts)), rows @ amounts / rows.sum()
    # "1", "2" and "3+" are a true factor, unlike "1", "2", "3" and "?".
    marks_gaps = len(stray) <= 5 and not any(re.search(r"\d", text) for text in stray)
    is_gappy = marks_gaps and (amounts == plain).all()
    is_gappy &= plain.sum() >= 2 and share >= (0.5 if plain.sum() >= 3 else 0.9)
    is_long = plain.sum() >= 10 or amounts.sum() > _FEW
    if not (is_gappy or (is_long and (marks_gaps or len(stray) <= 5 or share >= 0.9))):
        return ""
    if stray:
        return (
            f"numbers and the text {some(stray)}. Mend such cells or, if they mark gaps, name them "
            'when you read the file (na_values=), or use pd.to_numeric(..., errors="coerce").'
        )
    return (
        f"numbers as text, such as {some(list(compress(labels, ~plain)), 3)}. Give the file's "
        "decimal= and thousands= when you read it, and remove any signs and units."
    )


def _are_measured(labels: list[str], rows: Array) -> bool:
    """Whole numbers are written as text to declare codes, unless they are too varied for that."""
    if len(labels) <= _FEW:
        return False
    values = np.array(labels, float)
    if (values % 1).any():
        return True
    are_codes = any(text.startswith("0") and len(text) > 1 for text in labels)
    is_count = np.ptp(values) < 2 * len(values)  # as of numbered rows
    has_one_width = len(set(map(len, labels))) == 1 and len(labels[0]) >= 7
    return len(labels) > rows.sum() / 2 and not (are_codes or is_count or has_one_width)


def _match(pattern: re.Pattern[str], labels: Sequence[str]) -> Array:
    return np.array([pattern.fullmatch(text) is not None for text in labels])
