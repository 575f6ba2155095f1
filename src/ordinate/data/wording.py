"""The order that the words of a rating scale give, such as Never < Sometimes < Always."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from ordinate.data.spelling import fold, without_number

MOST_ANSWERS = 30


def _scored(rungs: str, scores: Iterable[float] | None = None) -> dict[str, float]:
    """Rungs are separated by semicolons, lowest first, and synonyms by commas."""
    groups = [rung.split(",") for rung in rungs.split(";")]
    pairs = zip(groups, scores or range(len(groups)), strict=True)
    return {word.strip(): score for words, score in pairs for word in words}


_LEVEL = _scored(
    "none; very low, lowest; low; medium, mid, middle, moderate, average; high; very high, highest; critical"
)
_LADDERS = [
    _scored(
        "never, none of the time, not at all; almost never, hardly ever; very rarely; rarely, seldom, a little of the time; "
        "not often, not very often, infrequently; once in a while; occasionally; sometimes, some of the time, several days; "
        "about half the time, half the time; fairly often, quite often, a good bit of the time, more than half the days; "
        "often, frequently, regularly; very often, very frequently; usually, mostly, most of the time; "
        "almost always, nearly always, nearly every day; always, all the time, all of the time, every time"
    ),
    _scored(
        "terrible, awful, unacceptable; very poor, very bad; poor, bad; below average, not good, not so good; fair; "
        "average, ok, okay, acceptable, adequate, satisfactory, neutral, neither good nor bad, neither good nor poor, "
        "neither poor nor good, not bad; above average; good; very good; great; excellent; outstanding, exceptional"
    ),
    _LEVEL,
    _scored(
        "definitely not, definitely no, definitely would not, definitely will not; no; "
        "probably not, probably no, probably would not, probably will not; "
        "maybe, possibly, might or might not, may or may not, neutral, undecided; "
        "probably, probably yes, probably would, probably will, very probably; yes; "
        "definitely, definitely yes, definitely would, definitely will"
    ),
    _scored("detractor; passive; promoter"),
]
_NOT_AT_ALL, _NOT, _PLAIN, _STRONG = -5, -3, 3, 4
_DEGREES = _scored(
    "not at all, none, none at all, no, absent, of no; not; not very, not too, not so, not that, not really, not much, of little; "
    "minimal, minimally, very little, very mild, trace; slightly, slight, a little, a little bit, a bit, little, mild, mildly, minor; "
    "somewhat, some, tend to, partly, partially, more or less; moderately, moderate, a moderate amount; fairly, rather, pretty; "
    "quite, quite a bit, quite a lot; mostly, largely; yes; moderately severe, serious; "
    "very, very much, far, well, strongly, much, a lot, highly, severe, severely, major; very severe, very strongly, a great deal; "
    "extremely, extreme, completely, totally, entirely, fully, definitely, absolutely; essential, critical, profound",
    [_NOT_AT_ALL, _NOT, -2, 0.5, 1, 2, 2.3, 2.5, 2.7, 2.8, _PLAIN, 3.5, _STRONG, 4.5, 5, 6],
)
_DEGREE = "|".join(sorted(_DEGREES, key=len, reverse=True))
_GRADED = re.compile(rf"({_DEGREE})(?: (.+))?|(.+?)(?: ({_DEGREE}))?")
_MIDDLE = re.compile(
    r"neutral|average|medium|neither\b.*|undecided|uncertain|indifferent|mixed|(about )?the same|no change|so-so"
)
_PAIRS = """
disagree:agree dissatisfied:satisfied unsatisfied:satisfied unlikely:likely unimportant:important
unhappy:happy bad:good poor:good difficult:easy hard:easy oppose:support opposed:support disapprove:approve
dislike:like worse:better negative:positive false:true untrue:true low:high below:above less:more
"""
_OPPOSITES = dict(pair.split(":") for pair in _PAIRS.split())
_SAME_POLE = {"favor": "support", "favour": "support", "importance": "important"}
# A step that nobody chose keeps its place, if the shortest usual scale with all the answers has it.
_SCALES = """
never, sometimes, always
never, sometimes, often
poor, good, excellent
mild, moderate, severe
not, somewhat, very
not, moderately, extremely
never, rarely, sometimes, often
never, sometimes, often, always
never, sometimes, usually, always
poor, fair, good, excellent
poor, average, good, excellent
none, mild, moderate, severe
not, not very, somewhat, very
not, slightly, moderately, very
never, rarely, sometimes, often, always
never, rarely, sometimes, often, very often
poor, fair, good, very good, excellent
very poor, poor, fair, good, very good
very poor, poor, fair, good, excellent
very poor, poor, average, good, excellent
none, mild, moderate, severe, very severe
not, slightly, moderately, very, extremely
not, slightly, somewhat, very, extremely
"""
_USUAL = [scale.split(", ") for scale in _SCALES.strip().splitlines()]
_PER_YEAR = {"day": 365, "week": 52, "month": 12, "year": 1}
_TIMES = {
    "once": 1,
    "every": 1,
    "twice": 2,
    "once or twice": 1.5,
    "a few times": 3,
    "several times": 4,
    "many times": 5,
}
_ADVERBS = {"daily": "day", "weekly": "week", "monthly": "month", "yearly": "year", "annually": "year"}
_RATE = re.compile(
    rf"(less (?:often )?than |more than |about |at least )?({'|'.join(_TIMES)}|(\d+)(?: ?(?:-|to|or) ?\d+)? (?:times|days)) "
    rf"(?:a |per |each )?({'|'.join(_PER_YEAR)})(?: or (?:less|more))?"
)
_CUES = re.compile(
    r"\b(not at all|very|extremely|strongly|somewhat|slightly|completely|never|always|poor|good|bad|excellent|terrible|worst|best|"
    r"low(est)?|high(est)?|least|most|mild|severe|neutral|stars?|(dis)?agree|(dis|un)?satisfied|(un)?likely|(un)?important)\b"
)


class Wording(NamedTuple):
    steps: dict[str, int]
    """Each label's place on the scale, from 1, in that order."""
    size: int
    has_even_steps: bool = True
    """False for low, medium and high, which as often name bands of a measurement."""


def wording_of(
    labels: Iterable[object], size: int | None = None, are_numbered: bool = False
) -> Wording | None:
    """The one scale that all the labels belong to, if any. `size` is its number of answers, where that is known."""
    words = {
        label: _plain(label, are_numbered)
        for label in islice(labels, MOST_ANSWERS + 1)
        if isinstance(label, str)
    }
    if not 0 < len(words) <= MOST_ANSWERS or (len(words) < 2 and not size):
        return None
    distinct = list(dict.fromkeys(words.values()))
    found = _on_a_ladder(distinct, size) or _by_degree(distinct, size) or _by_rate(distinct)
    if found is None or len(distinct) < len(words) or size not in (None, found.size):
        return None
    steps = {label: found.steps[word] for label, word in words.items()}
    return found._replace(steps=dict(sorted(steps.items(), key=lambda item: item[1])))


def sounds_like_a_rating(labels: Iterable[str]) -> bool:
    """Looser than `wording_of`, for labels whose order is known from their numbers."""
    return any(_CUES.search(fold(label)) for label in labels)


def runs_backwards(answers: Mapping[str, float]) -> bool:
    """Whether the highest number has the lowest words, as where 1 is Strongly agree."""
    ends = sorted(answers, key=answers.__getitem__)
    wording = wording_of(ends, None, True) or wording_of(ends[:1] + ends[-1:], None, True)
    return wording is not None and wording.steps[ends[0]] > wording.steps[ends[-1]]


def _plain(label: str, is_numbered: bool) -> str:
    words = re.sub(
        r"^(yes|no)(,| -) |^i (am )?|\.$| \(.*\)$",
        "",
        fold(without_number(label) if is_numbered else label).replace("_", " "),
    )
    return re.sub(r"^not (.+) at all$", r"not at all \1", words)


def _ranked(scores: dict[str, float], table: Mapping[str, float], size: int | None) -> Wording | None:
    """`table` scores the words of the usual scales."""
    own = sorted(set(scores.values()))
    if len(own) < len(scores):
        return None
    usual = ([table[word] for word in scale] for scale in _USUAL if all(word in table for word in scale))
    fitting = (scale for scale in usual if set(own) <= set(scale) and len(scale) == (size or len(scale)))
    scale = next((scale for scale in fitting if size or len(scale) <= len(own) + 1), own)
    steps = {word: scale.index(score) + 1 for word, score in scores.items()}
    return Wording(steps, len(scale)) if size in (None, len(scale)) else None


def _on_a_ladder(words: list[str], size: int | None) -> Wording | None:
    # As in "low priority" or "good quality".
    shared = len({word.rpartition(" ")[2] for word in words}) == 1 < len(words)
    bare = {word: word.rpartition(" ")[0] if shared else word for word in words}
    for ladder in _LADDERS:
        if all(each in ladder for each in bare.values()):
            found = _ranked({word: ladder[each] for word, each in bare.items()}, ladder, size)
            return found and found._replace(has_even_steps=ladder is not _LEVEL or len(words) > 4)
    return None


def _by_degree(words: list[str], size: int | None) -> Wording | None:
    """Degrees of one quality, such as "not at all useful", or of two opposite ones."""
    middle = [word for word in words if _MIDDLE.fullmatch(word)]
    parts = {}
    for word in (word for word in words if word not in middle):
        if not (found := _GRADED.fullmatch(word)):
            return None
        stem = found[2] or found[3] or ""
        parts[word] = _DEGREES.get(found[1] or found[4]), _SAME_POLE.get(stem, stem)
    stems = {stem for _, stem in parts.values()} - {""}
    opposite = {stem: _opposite(stem, stems) for stem in stems}
    poles = {opposite[stem] or stem for stem in stems}
    graded = {stem for degree, stem in parts.values() if degree is not None}
    is_known = bool(poles & set(_OPPOSITES.values()))
    is_told = is_known or (
        (len(words) > 2 or size or all(degree for degree, _ in parts.values()))
        and (graded - {""} if stems else graded)
    )
    # Beside bare degrees, as in "no, not sure, yes", one stem alone is another kind of answer.
    stemmed = [stem for _, stem in parts.values() if stem]
    if 0 < len(stemmed) < len(parts) and (not stems <= graded or (len(stemmed) < 2 and not is_known)):
        return None
    if len(poles) > 1 or len(middle) > 1 or not (is_told or (size and not parts)):
        return None
    if any(degree and degree < 0 and opposite.get(stem) for degree, stem in parts.values()):
        # "Not at all difficult" begins a scale of difficulty, but "not bad" is nowhere on one from bad to good.
        if len(stems) > 1:
            return None
        opposite = {}
    scores = {
        word: (degree or _PLAIN) * (-1 if opposite.get(stem) else 1) for word, (degree, stem) in parts.items()
    }
    is_two_sided = bool(middle) or any(opposite.values()) or poles == {"agree"}
    if is_two_sided and (found_sides := _two_sided(scores, middle, size)):
        return found_sides
    if _NOT_AT_ALL not in scores.values():
        scores = {word: _NOT_AT_ALL if parts[word][0] == _NOT else score for word, score in scores.items()}
    scores |= dict.fromkeys(middle, 0)
    ranked = _ranked(scores, {} if is_two_sided else _DEGREES | {"not": _NOT_AT_ALL}, size)
    return ranked or (_two_sided(scores, middle, size) if size else None)


def _opposite(stem: str, stems: set[str]) -> str | None:
    """What a stem such as "unhelpful" denies; None if it denies nothing."""
    first, _, rest = stem.partition(" ")
    if first in _OPPOSITES:
        return f"{_OPPOSITES[first]} {rest}".strip()
    denied = re.sub(r"^(un|dis|in|im|ir|non-?)", "", stem)
    return denied if denied != stem and denied in stems else None


def _two_sided(scores: dict[str, float], middle: list[str], size: int | None) -> Wording | None:
    """Where one side mirrors the other, a degree that only one of them shows is a step on both."""
    fewer, more = sorted(
        ({abs(score) for score in scores.values() if score * side > 0} for side in (-1, 1)), key=len
    )
    if (
        len(set(scores.values())) < len(scores)
        or not fewer <= more
        or (not middle and not size and len(more) > len(fewer) + 1 + (not fewer))
    ):
        return None
    for degree in (_STRONG, _PLAIN, _DEGREES["somewhat"]) if size else ():
        more = more | {degree} if len(more) < (size or 0) // 2 else more
    has_middle = bool(middle) or bool((size or 0) % 2)
    scale = sorted([*more, *(-degree for degree in more), *[0] * has_middle])
    steps = {word: scale.index(score) + 1 for word, score in (scores | dict.fromkeys(middle, 0)).items()}
    return Wording(steps, len(scale))


def _by_rate(words: list[str]) -> Wording | None:
    """Such as "once a month" and "2-3 times a week"."""
    rates: dict[str, float] = {}
    for word in words:
        spelled = re.sub(
            "|".join(_ADVERBS), lambda found: f"once a {_ADVERBS[found[0]]}", word.replace("\u2013", "-")
        )
        if found := _RATE.fullmatch(spelled):
            shift = {"l": 0.9, "m": 1.1}.get((found[1] or " ")[0], 1)
            rates[word] = shift * _PER_YEAR[found[4]] * (int(found[3]) if found[3] else _TIMES[found[2]])
        elif word in ("never", "rarely", "less often"):
            rates[word] = 0.1 * (word != "never")
        else:
            return None
    return _ranked(rates, {}, None)
