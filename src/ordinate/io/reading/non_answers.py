"""Answers that are none, such as "Don't know", and codes such as -99 that stand for them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ordinate.data import MOST_ANSWERS, fold, sounds_like_a_rating, without_number, wording_of
from ordinate.errors import InputError, listing, warn

Missing = Iterable[str | float] | Mapping[str, Iterable[str | float]]
"""Values that mean no answer: in every column, or by column."""

_CERTAIN = re.compile(
    r"(i )?((do not|don'?t|does not|doesn't) know|(would )?(prefer|rather|choose|wish) not( to)?( (say|answer|respond|disclose|state))?|"
    r"(do not|don'?t) (wish|want) to (say|answer|disclose)|(can'?t|cannot|can not) (say|choose|tell|rate|answer|judge)|"
    r"(declined?|refused?) to (answer|say|state|respond))|not applicable|inapplicable|(does not|doesn'?t) apply( to me)?|no answer|not answered"
)
# These are real values in other tables: a loan is refused, and a tumour shows no response.
_ON_A_SCALE = re.compile(
    r"(i am |i'm )?(not sure|unsure)|refused|refusal|declined|no opinion|no response|not asked|not stated|not ascertained|skipped|missing|"
    r"dk|na|n\.a|iap|not relevant|no experience|"
    r"unable to (rate|say|judge)|no basis to judge|(i )?(did not|didn'?t|have not|haven'?t) used?"
)
_OTHER = re.compile(r"(?i)\b(other|none|never|or more|or over|or older)\b|\+")
_LONG_CODE = re.compile(r"9+[6-9]|6{2,}|7{2,}|8{2,}")
_SHORT_SCALE, _LONGEST_RANGE = 10, 150


def _parts(label: str) -> list[str]:
    words = re.sub(r"[(\[]vol\w*\.?[)\]]|\.$", "", fold(without_number(label))).replace("n/a", "na")
    return [part.strip() for part in re.split(r"[/,;:()\[\]]| or | - ", words) if part.strip()]


def is_non_answer(label: str) -> bool:
    parts = _parts(label)
    is_certain = [bool(_CERTAIN.fullmatch(part)) for part in parts]
    return any(is_certain) and (is_certain[0] or may_be_non_answer(label))


def may_be_non_answer(label: str) -> bool:
    """Whether it is one if it stands among numbers or the words of a scale."""
    return any(_CERTAIN.fullmatch(first) or _ON_A_SCALE.fullmatch(first) for first in _parts(label)[:1])


def stray_codes(values: Collection[float]) -> list[float]:
    """Those of a column's distinct values that look like codes, and lie far outside the rest."""
    long = {
        value for value in values if float(value).is_integer() and _LONG_CODE.fullmatch(f"{abs(value):.0f}")
    }
    rest = np.array([value for value in values if value not in long and 0 <= value < np.inf])
    if len(rest) < 2 or any(value < -9 or value % 1 for value in set(values) - long if value < 0):
        return []
    low, high, is_whole = rest.min(), rest.max(), not (rest % 1).any()
    negative = [value for value in values if -9 <= value < 0]
    is_short = is_whole and high <= _SHORT_SCALE
    found = [
        code for code in long if (code < -90 and not negative) or (is_short and abs(code) > _SHORT_SCALE)
    ]
    found += [code for code in long if code > 900 and high <= _LONGEST_RANGE]
    if is_short and negative and max(negative) < low - 1 and min(negative) != -high:
        found += negative
    # After a gap, 7, 8 and 9 are the usual codes on a scale of at most five.
    scale, after = np.sort(rest[rest < 7]), rest[rest >= 7]
    is_whole_scale = len(scale) > 1 and scale[0] <= 1 and scale[-1] <= 5 and (np.diff(scale) == 1).all()
    if is_short and is_whole_scale and high < 10 and (high > 7 or scale[-1] < 5):
        found += list(after)
    return sorted(set(found))


def _off_the_scale(labels: Mapping[float, str]) -> set[float]:
    """Codes just past the ends of a whole rating scale, with labels such as "Have not used this service"."""
    codes = sorted(labels)
    if not 4 < len(codes) <= MOST_ANSWERS or wording_of(labels.values(), None, True):
        return set()
    for start, dropped in sorted(product(range(3), repeat=2), key=sum)[1:]:
        scale = codes[start : len(codes) - dropped]
        wording, odd = wording_of([labels[code] for code in scale], None, True), set(codes) - set(scale)
        texts = [fold(without_number(labels[code])) for code in odd]
        if (
            wording
            and wording.size == len(scale) > 3
            and all(" " in text or text == "other" for text in texts)
        ):
            return set() if sounds_like_a_rating(texts) else odd
    return set()


def refuse_stray_codes(frame: pd.DataFrame, spans: Mapping[str, Any] | None = None) -> None:
    """`spans` has the lowest and highest value that a column is known to take."""
    found, numeric = {}, {str(name): column for name, column in frame.items() if column.dtype.kind in "iuf"}
    for name, column in numeric.items():
        values, span = column.to_numpy(float, na_value=np.nan), (spans or {}).get(name) or ()
        ends = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        if not any(
            -9 <= end < 0 or end in (7, 8, 9) or _LONG_CODE.fullmatch(f"{abs(end):g}")
            for end in ends
            if float(end).is_integer()
        ):
            continue
        known = range(int(span[0]), int(span[1]) + 1) if span and span[1] - span[0] <= _SHORT_SCALE else span
        codes = stray_codes({*pd.unique(values[~np.isnan(values)]), *known})
        # A rare 9 may well be a count, and a very common one a real group.
        if codes := [
            code
            for code in codes
            if not (span and span[0] <= code <= span[1])
            and (not 0 < code < 10 or max(2, len(values) / 100) < (values >= 7).sum() < 0.3 * len(values))
        ]:
            found[name] = [int(code) for code in codes]
    for name, column in frame.items():
        labels = list(map(str, getattr(column.dtype, "categories", ())[: MOST_ANSWERS + 1]))
        coded = [label for label in labels if _LONG_CODE.fullmatch(label.removeprefix("-"))]
        if coded and wording_of(label for label in labels if label not in coded):
            found[str(name)] = list(map(int, coded))
    if not found:
        return
    codes = sorted({code for own in found.values() for code in own})
    is_real_elsewhere = any(
        column.isin(set(codes) - set(found.get(name, ()))).any() for name, column in numeric.items()
    )
    first = next(iter(found))
    raise InputError(
        f"The column {first!r} holds {listing(found[first])}, far outside its other values"
        + f", and {listing(list(found)[1:], 5)} do likewise" * (len(found) > 1)
        + f". If that means no answer, pass missing={found if is_real_elsewhere else codes}; if it is a real value, keep_non_answers=True."
    )


@dataclass
class NonAnswers:
    """Decides what is set aside, and counts it."""

    declared: dict[str, list[str]]
    """By the column's name, or under "" for all."""
    are_kept: bool
    counts: Counter[str] = field(default_factory=Counter)
    columns: dict[str, None] = field(default_factory=dict)

    @classmethod
    def of(cls, missing: Missing, are_kept: bool) -> NonAnswers:
        by_column: Any = missing if isinstance(missing, Mapping) else {"": missing}
        listed = {
            name: [each] if isinstance(each, str | int | float) else each for name, each in by_column.items()
        }
        return cls({name: list(map(str, values)) for name, values in listed.items()}, are_kept)

    def declared_in(self, name: Any) -> set[str]:
        return {
            fold(each) for key, own in self.declared.items() if fold(key) in ("", fold(name)) for each in own
        }

    def declared_codes(self, name: Any) -> list[float]:
        if not (declared := self.declared_in(name)):
            return []
        return pd.to_numeric(pd.Series(list(declared), dtype=object), errors="coerce").dropna().tolist()

    def among_codes(
        self, name: Any, labels: Mapping[float, str], values: set[float], is_nominal: bool
    ) -> list[float]:
        """The labelled codes to set aside. A doubtful label is an answer if its code lies amid the others."""
        declared = self.declared_in(name)
        found = [
            code for code, label in labels.items() if {fold(label), fold(without_number(label))} & declared
        ]
        if self.are_kept:
            return found
        doubtful = {code for code, label in labels.items() if may_be_non_answer(label)}
        strays = [] if is_nominal else stray_codes({*values, *labels})
        doubtful |= {code for code in strays if code in labels and not _OTHER.search(labels[code])}
        doubtful |= _off_the_scale({code: label for code, label in labels.items() if code not in doubtful})
        rest = {*values, *labels} - doubtful - {*strays}
        is_amid = {code: bool(rest) and min(rest) < code < max(rest) for code in doubtful}
        return found + [code for code in doubtful if not is_amid[code] or is_non_answer(labels[code])]

    def record(self, name: Any, counts: Mapping[Any, int]) -> None:
        if found := {
            f"{value:g}" if isinstance(value, float) else str(value): n for value, n in counts.items() if n
        }:
            self.counts.update(found)
            self.columns[name] = None

    def announce(self) -> None:
        if self.counts:
            found = ", ".join(f"{label!r} ({count:,})" for label, count in self.counts.most_common(6))
            where = listing(self.columns) if len(self.columns) < 3 else f"{len(self.columns)} columns"
            remedy = (
                ""
                if set(self.counts) <= {each for own in self.declared.values() for each in own}
                else " To keep them, pass keep_non_answers=True."
            )
            warn(f"Set aside as no answer, in {where}: {found}{', ...' * (len(self.counts) > 6)}.{remedy}")
