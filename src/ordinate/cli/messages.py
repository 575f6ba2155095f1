"""The library's messages in the command's terms."""

import re
from typing import Any

_OPTIONS = "alpha|categorical|dates|decimal|encoding|levels|nominal|quadrature_points|scale|sheet"


def in_command_terms(message: Any) -> str:
    """The library's remedies name Python options, like decimal=','; here they are flags."""

    def flag(match: re.Match) -> str:
        return f"--{match[1].replace('_', '-')} {(match[2] or '').strip('[]')}".rstrip()

    text = re.sub(rf"(?<![\w(])({_OPTIONS})=(\[.*?\]|'.*?'|\d+)?", flag, str(message))
    return text.replace("(alpha > 0)", "(--alpha 0.01)").replace(
        "as sampling_weights", "as --sampling-weights"
    )
