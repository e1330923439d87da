"""Text columns that were not meant as levels: numbers with stray cells, dates, and typos."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import compress

import numpy as np

from gamboost.arrays import Array
from gamboost.errors import some, warn
from gamboost.frame.columns import NUMBER, Factor
from gamboost.frame.expression import Name

_FEW = 20  # levels, up to which dates and amounts such as "5 mg" are a plausible factor
_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_DATE_FORMS = (
    r"\d{4}[-/]\d\d?(?!\d)",  # 2020-01
    r"\d\d?[-/.](19|20)\d\d(?!\d)",  # 01/2020
    r"\d{4}\W?[QW]\d",  # 2020 Q1
    r"(19|20)\d\d(0\d|1[0-2])[0-3]\d(?!\d)",  # 20200131
    r"\d{1,4}(?P<sep>[-/.])\d\d?(?P=sep)\d{1,4}(?!\d)",  # 31.01.20
    r"(-?\d+ days?,? )?\+?\d\d?:\d\d",  # 2 days 12:30
    rf"([a-z]+,? )?(\d\d?\W{{0,2}})?{_MONTH}\W{{0,2}}\d",  # Fri, 31 Jan 2020
    rf"\d{{4}}\W{_MONTH}",
)
_DATE = re.compile("|".join(_DATE_FORMS), re.IGNORECASE)
_SIGN = r"[-+\u2212]?"  # with the typeset minus
_BOUND = r"[<>\u2264\u2265~(']?"
_CURRENCY = r"([A-Z]{0,2}[$£¥\u20a0-\u20bf]|(EUR|USD|GBP|CHF|JPY|CNY|INR|CAD|AUD) ?)?"
_UNIT = r"([-%‰$€£*)]|(?<=\s)[^\d\s]{1,6}|[a-z]{2,3})?"
_AMOUNT = re.compile(  # such as "1,500", "<0.5", "$3", "12 kg" or "1.5x"
    rf"{_BOUND}{_SIGN}\s*{_CURRENCY}\s*{_SIGN}(\d[\d,.'’\s]*|[.,]\d+)([eE][-+]?\d+)?{_UNIT}"
    rf"|{_SIGN}\d+[.,]\d+\D{{1,6}}"
)
_MISSING_MARK = re.compile(r"\W*(n\W?a|nan|null|none|missing|unknown)?\W*|#.*", re.IGNORECASE)
_IDENTIFIER = re.compile(r"\D*|[\w#-]+( [\w.-]+)?")


def require_levels(factor: Factor, name: str, is_declared: bool) -> None:
    """Refuse a factor that is likely to be numbers or dates, and show the cell that made it text.

    Declared categories stand, unless most rows have one of their own.
    """
    factor = factor.observed()
    rows = factor.counts()
    if factor.ordered or not len(rows) or not all(isinstance(x, str) for x in factor.levels):
        return
    is_mostly_unique = len(rows) > max(rows.sum() / 2, _FEW)
    if is_declared and not is_mostly_unique:
        return
    labels = [text.strip() for text in factor.labels]
    other_way = f"If these are levels, write factor({Name(name)}), or make the column a category."
    if is_mostly_unique:
        other_way = "Identifiers are best left out."
    dates = list(filter(_DATE.match, labels)) if len(labels) > _FEW else []
    if len(dates) > max(_FEW, 0.8 * len(labels)):
        raise ValueError(
            f"{name!r} holds dates or times as text, such as {dates[0]!r}. "
            f"Convert them with pd.to_datetime(..., format=...). {other_way}"
        )
    if fault := _numbers_as_text(labels, rows):
        raise ValueError(f"{name!r} holds {fault} {other_way}")


def require_one_spelling(factor: Factor, name: str) -> None:
    """Refuse "west" beside "West" among a few levels. Short codes, as of genotypes, pass."""
    if len(factor.levels) > _FEW:
        return
    known: dict[str, tuple[str, int]] = {}
    for text, count in zip(factor.labels, factor.counts(), strict=True):
        twin, other = known.setdefault(key := _loosely(text), (text, count))
        if twin != text and (len(key) > 2 or min(count, other) < max(count, other) / 20):
            raise ValueError(
                f"{name!r} has the levels {twin!r} and {text!r}. If they are the same, spell them "
                "alike. If not, make the column a category."
            )


def warn_unless_identifier(factor: Factor, name: str) -> None:
    """Warn of text that is left out as it differs in every row, unless it looks like an ID."""
    if (plain := _match(_IDENTIFIER, factor.labels)).mean() < 0.5:
        warn(
            f"{name!r} is left out, since nearly every row has a text of its own, such as "
            f"{factor.labels[plain.argmin()]!r}. If it holds numbers or dates, convert it."
        )


def _loosely(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold().rstrip(".")


def _numbers_as_text(labels: list[str], rows: Array) -> str:
    """What is wrong and how to mend it, or nothing. `rows` counts each label."""
    plain = _match(NUMBER, labels)
    amounts = plain | _match(_AMOUNT, labels)
    if plain.all():
        fault = f"numbers as text, such as {labels[0]!r}. Convert them with pd.to_numeric(...)."
        return fault if _are_measured(labels, rows) else ""
    stray = list(compress(labels, ~amounts))
    share = rows @ amounts / rows.sum()
    # "1", "2" and "3+" are a true factor, unlike "1", "2", "3" and "?".
    are_marks = bool(stray) and all(map(_MISSING_MARK.fullmatch, stray))
    may_be_marks = are_marks or (len(stray) <= 5 and not any(re.search(r"\d", x) for x in stray))
    least = 0 if are_marks else 0.5 if plain.sum() >= 3 else 0.9
    only_commas = all(re.fullmatch(r"\d+,\d+", text) for text in compress(labels, amounts & ~plain))
    has_missing = may_be_marks and only_commas and plain.sum() >= 2 and share >= least
    is_long = plain.sum() >= 10 or amounts.sum() > _FEW
    if not (has_missing or (is_long and (may_be_marks or len(stray) <= 5 or share >= 0.9))):
        return ""
    if stray:
        return (
            f"numbers and the text {some(stray)}. Mend such cells or, if they mark missing "
            "values, name them when you read the file (na_values=), or use "
            'pd.to_numeric(..., errors="coerce").'
        )
    return (
        f"numbers as text, such as {some(list(compress(labels, ~plain)), 3)}. Give the file's "
        "decimal= and thousands= when you read it, and remove any signs and units."
    )


def _are_measured(labels: list[str], rows: Array) -> bool:
    """Whether numbers in text are measurements. Whole ones are codes, unless too varied."""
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
