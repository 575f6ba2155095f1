"""Lifts random terms, such as (1 + day | site/patient), out of a formula."""

import re
from typing import NamedTuple

from ordinate.errors import InputError
from ordinate.formula.terms import Term, has_intercept, is_offset, parse

_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`|\|\||[()\[\]{}|]""")
_HOW = "Add each as its own term, like y ~ x + (1 | group)."


class RandomTerm(NamedTuple):
    terms: tuple[Term, ...]
    intercept: bool
    groups: tuple[str, ...]
    """The columns whose combinations are the groups."""


def split_random_terms(formula: str) -> tuple[str, tuple[RandomTerm, ...]]:
    """The formula with 1 in place of each random term, and those terms."""
    depth, opened, bar, fixed, copied = 0, 0, None, "", 0
    found: list[RandomTerm] = []
    for token in _TOKEN.finditer(formula):
        if token[0] in "([{":
            depth, opened = depth + 1, opened if depth else token.start()
        elif token[0] in ("|", "||") and depth == 1 and formula[opened] == "(":
            # After a name, the brackets are a call, and the bar is Python's "or".
            bar = bar if re.search(r"[\w\]]$", formula[:opened]) else bar or token
        elif token[0] in ")]}":
            depth -= 1
            if bar and not depth:
                is_added = re.search(r"~(.*\+)?\s*$", formula[:opened], re.DOTALL)
                if not is_added or not re.match(r"\s*([-+]|$)", formula[token.end() :]):
                    raise InputError(f"Cannot read the random terms of {formula!r}. {_HOW}")
                effects, groups = formula[opened + 1 : bar.start()], formula[bar.end() : token.start()]
                found += _read(effects, groups, bar[0] == "|")
                fixed, copied, bar = fixed + formula[copied:opened] + "1", token.end(), None
    return fixed + formula[copied:], tuple(found)


def _read(effects: str, groups: str, correlated: bool) -> list[RandomTerm]:
    text = f"({effects}|{groups})"
    left, terms = parse(effects, ())
    right, groupings = parse(groups, ())
    intercept = has_intercept(effects)
    if left or right or not groupings or any(factor.is_code for grouping in groupings for factor in grouping):
        raise InputError(f"In {text}, the groups must be columns, joined by : or /. {_HOW}")
    if not (terms or intercept) or any(map(is_offset, terms)):
        raise InputError(f"In {text}, the effects must be 1, or terms that are not offsets. {_HOW}")
    parts = [(terms, intercept)]
    if not correlated:
        parts = [((), True)] * intercept + [((term,), False) for term in terms]
    columns = [tuple(factor.text for factor in grouping) for grouping in groupings]
    return [RandomTerm(*part, names) for names in columns for part in parts]
