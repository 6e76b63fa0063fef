"""Spots a numeric column that was loaded as text, before it becomes a huge, useless category."""

import re

import numpy as np

from pyboost._intake.columns import Coded

_MIN_NUMBERS = 13  # fewer distinct numbers, such as grades or months, work well as levels
_MIN_SHARE = 0.9
_SAMPLE = 1000

_WHOLE = re.compile(r"[-+]?\d+")
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DIGITS = r"(\d+([.,]\d*)?|[.,]\d+|\d{1,3}([,.'\u2019 \u00a0\u202f]\d{3})+([.,]\d+)?)"
_SIGN = r"[-+\u2212]?"
_UNIT = r"[$\u20ac\u00a3\u00a5%]?"
# A number as spreadsheets and people write it.
_WRITTEN = re.compile(rf"\(?{_SIGN}{_UNIT}\s?{_SIGN}{_DIGITS}([eE][-+]?\d+)?\s?{_UNIT}-?\)?")


def _is_number(level: object) -> bool:
    if isinstance(level, str):
        return len(level) < 50 and _WRITTEN.fullmatch(level.strip()) is not None
    return isinstance(level, int | float)


def _cause(texts: list[str]) -> str | None:
    if stray := [text for text in texts if not _is_number(text)]:
        if not stray[0].strip():
            return f"it holds a blank, {stray[0]!r}"
        return f"it holds {stray[0]!r}, which is not a number"
    if styled := [text for text in texts if not _PLAIN.fullmatch(text.strip())]:
        if "," in styled[0]:
            return f"{styled[0]!r} has a decimal comma or a thousands separator"
        return f"{styled[0]!r} has a unit, a separator or an unusual sign"
    if inexact := [text for text in texts if not _WHOLE.fullmatch(text)]:
        return f"its numbers are stored as text, such as {inexact[0]!r}"
    return None


def refuse_numbers_as_text(column: Coded, subject: str) -> None:
    """Raise if the column's values are nearly all numbers, unless all are bare digits.

    A loader would have parsed bare digits, so they were made text on purpose: they are codes.
    """
    levels = column.levels
    if len(levels) < _MIN_NUMBERS or "text" not in column.kinds:
        return
    if column.kind == "text" and all(map(str.isdigit, filter(None, levels))) and "" not in levels:  # type: ignore[arg-type]
        return
    sample = [level for level in levels[:: len(levels) // _SAMPLE + 1] if level is not None]
    numbers = np.count_nonzero([_is_number(level) for level in sample])
    if numbers < _MIN_NUMBERS or numbers < _MIN_SHARE * len(sample) - 1:
        return
    texts = [level for level in levels if isinstance(level, str)]
    cause = _cause(texts)
    if cause is None and "numbers" in column.kinds:
        cause = f"it mixes numbers with text, such as {texts[0]!r}"
    if cause is not None:
        raise ValueError(
            f"{subject} is text, but nearly all of its values are numbers: {cause}. Convert it to "
            "numbers (read_csv has options for missing values, decimal marks and separators), or "
            "if these are codes, give it a categorical dtype or list it in categorical_features."
        )
