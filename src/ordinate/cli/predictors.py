"""Which of a file's columns `--target` takes for predictors, and which of those are ratings."""

from argparse import Namespace

import pandas as pd

from ordinate.data import column_kind, is_free_text, is_identifier, sounds_like_a_rating, wording_of
from ordinate.errors import InputError, listing, warn
from ordinate.io.reading.tool_columns import is_typed_in

_MOST_UNASKED_CATEGORIES = 200
# With fewer answers than this, a step may well go unchosen.
_FEW_ANSWERS = 100


def reason_to_leave_out(column: pd.Series, arguments: Namespace, is_whole: bool) -> str | None:
    """Unless it `is_whole`, the column has only some of the rows, and may vary in the others."""
    if column.isna().all():
        return "empty"
    reads_text = arguments.model != "linear" or arguments.command == "compare"
    if is_whole and column.nunique() == 1:
        return "constant"
    if is_free_text(column):
        return None if reads_text else "free text"
    if is_identifier(column):
        return "an identifier"
    if column_kind(column) != "category":
        is_clock = (
            column_kind(column) == "date" and str(column.name).lower() == "timestamp" and not reads_text
        )
        return "the tool's own" if is_clock else None
    if not column.cat.ordered and (is_typed_in(str(column.name)) or _is_comment_box(column)):
        return "free text"
    if (distinct := column.nunique()) > _MOST_UNASKED_CATEGORIES and arguments.model == "linear":
        raise InputError(
            f"The column {column.name!r} has {distinct:,} different values, each of which would get a coefficient. "
            f"Leave it out with --drop {column.name!r}, or keep it with --categorical."
        )
    return None


def _is_comment_box(column: pd.Series) -> bool:
    """Most people leave it empty, and the rest seldom write the same."""
    return column.count() < len(column) / 2 and (column.value_counts() == 1).sum() >= 0.6 * column.count()


def announce_left_out(reasons: dict[str, str]) -> None:
    groups: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        groups.setdefault(reason, []).append(name)
    if groups:
        found = "; ".join(f"{listing(names, 40)} ({reason})" for reason, names in groups.items())
        learners = " --model ensemble learns from free text." * ("free text" in groups)
        warn(f"Left out of the predictors: {found}. --formula takes any column.{learners}")


def rating_steps(frame: pd.DataFrame, codes: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    """For each column that is a rating in words, the number of each answer. `codes` are the file's own."""
    found: dict[str, dict[str, float]] = {}
    ordered = {
        str(name): list(column.cat.categories)
        for name, column in frame.items()
        if getattr(column.dtype, "ordered", False)
    }
    for name, labels in ordered.items():
        own = codes.get(name, {})
        wording = wording_of(own or labels, None, bool(own))
        if not own and wording and frame[name].count() < _FEW_ANSWERS:
            wider = (wording_of(other) for other in ordered.values() if set(labels) < set(other))
            wording = next(filter(None, wider), wording)
        if wording and not wording.has_even_steps:
            continue
        numbers = [own.get(label, 0) for label in labels]
        if own and numbers == sorted(numbers) and (wording or sounds_like_a_rating(own)):
            # Codes such as 0, 25, 50 are still one step apart.
            is_by_one = max(own.values()) - min(own.values()) <= max(len(own), 10)
            found[name] = own if is_by_one else dict(zip(own, range(1, len(own) + 1), strict=True))
        elif wording and len(wording.steps) > 2:
            found[name] = dict(wording.steps)
    return found
