"""The library's messages in the command's terms."""

import ast
import re
import shlex
from contextlib import suppress
from typing import Any

_OPTIONS = "alpha|categorical|dates|decimal|encoding|header_rows|levels|nominal|quadrature_points|scale|sheet|subpopulation"


def in_command_terms(message: Any) -> str:
    """The library's remedies name Python options, like decimal=','; here they are flags."""

    def flag(match: re.Match) -> str:
        return f"--{match[1].replace('_', '-')} {(match[2] or '').strip('[]')}".rstrip()

    text = re.sub(rf"(?<![\w(])({_OPTIONS})=(\[.*?\]|'.*?'|\d+)?", flag, str(message))
    text = re.sub(r"(?<=pass )missing=(\[.*\]|\{.*\})(?=;)", _missing_flag, text)
    for python, command in (
        ("(alpha > 0)", "(--alpha 0.01)"),
        ("as sampling_weights", "as --sampling-weights"),
        ("bias_reduction=True", "--bias-reduction"),
        ("keep_non_answers=True", "--keep-non-answers"),
    ):
        text = text.replace(python, command)
    return text


def as_list(values: Any) -> str:
    """As a flag takes them, ready for a shell."""
    cells = [
        '"' + str(value).replace('"', '""') + '"' if re.search('[,"]', str(value)) else str(value)
        for value in values
    ]
    return shlex.quote(",".join(cells))


def _missing_flag(match: re.Match) -> str:
    with suppress(ValueError, SyntaxError):
        if isinstance(values := ast.literal_eval(match[1]), dict):
            values = [f"{name}={code}" for name, codes in values.items() for code in codes]
        return f"--missing {as_list(values)}"
    return match[0]
