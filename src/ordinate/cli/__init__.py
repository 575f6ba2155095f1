"""The `ordinate` command. Nothing heavy is imported until the arguments are read, so --help is instant."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from ordinate._utils.extras import MissingExtra
from ordinate.cli.arguments import parse
from ordinate.cli.messages import in_command_terms


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(sys.argv[1:] if argv is None else argv)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    shown: set[str] = set()

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            print(f"warning: {in_command_terms(message)}", file=sys.stderr)

    # By default SIGTERM ends the process on the spot, which would leave a half-written draft behind.
    if argv is None:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            _run(arguments)
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (ValueError, MissingExtra, OSError, MemoryError) as error:
        reason = str(error)
        if isinstance(error, OSError) and error.filename:
            reason = f"{error.filename}: {error.strerror}."
        print(f"ordinate: error: {in_command_terms(reason) or 'Out of memory.'}", file=sys.stderr)
        return 1
    return 0


def _run(arguments: Any) -> None:
    match arguments.command:
        case "fit":
            from ordinate.cli.fit import run
        case "predict":
            from ordinate.cli.predict import run
        case "evaluate":
            from ordinate.cli.evaluate import run
        case _:
            from ordinate.cli.compare import run
    run(arguments)
