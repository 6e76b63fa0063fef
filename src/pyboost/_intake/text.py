"""Spots numbers and dates that were loaded as text, before they become huge, useless categories."""

import datetime as dt
import re
import warnings
from collections.abc import Callable, Sequence

from pyboost import _core
from pyboost._intake.columns import Coded, Column, kind_of

_MIN_DISTINCT = 13  # fewer values, such as grades or months, work well as levels
_MIN_SHARE = 0.9
_SAMPLE = 200
_LONGEST = 50

_WHOLE = re.compile(r"[-+]?\d+")
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_GAP = r"[,.'\u2019 \u00a0\u202f]"
_DIGITS = rf"(\d+([.,]\d*)?|[.,]\d+|\d{{1,3}}({_GAP}\d{{2,3}})*{_GAP}\d{{3}}([.,]\d+)?)"
_SIGN = r"[-+\u2212]?"
_UNIT = r"([A-Z]{0,2}\$|[\u00a2-\u00a5\u20a0-\u20c0%])?"
# Numbers and dates as spreadsheets and people write them.
_NUMBER = re.compile(rf"['(]?{_SIGN}{_UNIT}\s?{_SIGN}{_DIGITS}([eE][-+]?\d+)?\s?{_UNIT}-?\)?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_FORMS = [
    r"(19|20)\d\d[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.](19|20)\d\d",
    r"\d\d?/\d\d?/\d\d",
    rf"\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?",
    rf"{_MONTH} \d\d?,? \d{{4}}",
]
_DATE = re.compile(rf"({'|'.join(_DAY_FORMS)})([ T]\d\d?:\d\d.*)?", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")

_IF_CODES = "if these are codes, give it a categorical dtype or list it in categorical_features."


def parse_iso_dates(column: Column) -> Column:
    """The column as dates if it is all ISO 8601 text, the one spelling that is unambiguous."""
    if not isinstance(column, Coded) or column.kind != "text":
        return column
    dates = []
    for level in column.levels:
        if level is not None and not _ISO_DATE.fullmatch(str(level)):
            return column
        try:
            dates.append(None if level is None else dt.datetime.fromisoformat(str(level)))
        except ValueError:
            return column
    return Coded(column.codes, dates)


def _looks_like(pattern: re.Pattern[str], kind: str) -> Callable[[object], bool]:
    def looks_like(value: object) -> bool:
        if isinstance(value, str):
            return len(value) < _LONGEST and pattern.fullmatch(value.strip()) is not None
        return kind_of(type(value)) == kind

    return looks_like


_is_number, _is_date = _looks_like(_NUMBER, "numbers"), _looks_like(_DATE, "dates")


def least_like_a_number(values: Sequence[object]) -> object:
    """The value to show in a message: the one that kept a loader from parsing its column."""
    return min(values, key=lambda v: (_is_number(v), _PLAIN.fullmatch(str(v)) is not None))


def _nearly_all(values: list[object], test: Callable[[object], bool]) -> bool:
    sample = values[:: len(values) // _SAMPLE + 1]
    passed = sum(map(test, sample))
    return passed >= _MIN_DISTINCT and passed >= _MIN_SHARE * len(sample) - 1


def _stray(values: list[object], test: Callable[[object], bool], what: str) -> str | None:
    for value in values:
        if not test(value):
            is_blank = not str(value).strip()
            return f"it holds a blank, {value!r}" if is_blank else f"{value!r} is not {what}"
    return None


def _number_problem(values: list[object]) -> str | None:
    texts = [value for value in values if isinstance(value, str)]
    if len(texts) == len(values) and all(map(_WHOLE.fullmatch, texts)):
        return None
    if stray := _stray(values, _is_number, "a number"):
        return stray
    if styled := [text for text in texts if not _PLAIN.fullmatch(text.strip())]:
        if "," in styled[0]:
            return f"{styled[0]!r} has a decimal comma or a thousands separator"
        return f"{styled[0]!r} has a unit, a separator or an unusual sign"
    return f"some are stored as text, such as {texts[0]!r}"


def check_category(column: Coded, subject: str) -> None:
    """Raise if a column that is about to become a category holds nearly all numbers or dates.

    Whole numbers in clean text could well be codes, so they get a warning, or nothing at all if
    leading zeros or a fixed width show that they are.
    """
    values = column.present_values
    if _nearly_all(values, _is_date):
        problem = _stray(values, _is_date, "a date") or f"{values[0]!r} is not in ISO form"
        raise ValueError(
            f"{subject} is text, but nearly all of its values are dates: {problem}. Convert it to "
            f"dates (read_csv has options for this), or {_IF_CODES}"
        )
    if not _nearly_all(values, _is_number):
        return
    if cause := _number_problem(values):
        raise ValueError(
            f"{subject} is text, but nearly all of its values are numbers: {cause}. Convert it to "
            f"numbers (read_csv has options for missing values and separators), or {_IF_CODES}"
        )
    texts = list(map(str, values))
    is_padded = len(set(map(len, texts))) == 1 or any(t[0] == "0" and t != "0" for t in texts)
    if len(texts) > _core.MAX_SUBSET_LEVELS and not is_padded:
        warnings.warn(
            f"{subject} holds whole numbers stored as text, such as {texts[0]!r}, so it becomes a "
            f"category of {len(texts)} levels. Convert it to numbers, or {_IF_CODES}",
            stacklevel=4,
        )
