"""The command's flags."""

import argparse
import csv
from collections.abc import Sequence
from typing import Any, NoReturn

from ordinate._version import __version__

MODELS = ("linear", "boosting", "mlp", "ensemble")
_DECODERS = ("median", "mode", "mean", "kappa")
_COMMANDS = {
    "fit": "fit a model and print its summary",
    "predict": "write each row's predicted level and probabilities",
    "evaluate": "score a saved model on labelled rows",
    "compare": "cross-validate the models against a baseline with no features",
}
_DATA = "a CSV, TSV, Excel, Parquet, SPSS or Stata file; or, with Dask, a folder or quoted glob of CSV or Parquet files"
_EXAMPLES = """examples:
  ordinate fit data.csv --target rating --levels low,medium,high --save model.ord --report report.html
  ordinate fit data.csv --formula "rating ~ dose * sex + (1 | clinic)"
  ordinate predict model.ord new.csv --keep id --output predictions.csv
  ordinate evaluate model.ord test.csv
  ordinate compare data.csv --target rating"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"ordinate: error: {message}. See {self.prog} --help.\n")


def _names(text: str) -> list[str]:
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), []) if name.strip()]


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError("it must be a whole number from 0 to 4294967295")
    return int(text)


def parse(words: Sequence[str]) -> argparse.Namespace:
    joined: list[str] = []
    for word in words:
        # argparse would take -2,-1,0,1,2 for a flag.
        if joined[-1:] in (["--levels"], ["--missing"]) and "," in word:
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return _parser().parse_args(joined)


def _parser() -> _Parser:
    top = _Parser(
        prog="ordinate",
        description="Ordinal regression for ranked outcomes, from a file to a summary, a report and predictions.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"ordinate {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, text in _COMMANDS.items():
        _add_flags(commands.add_parser(name, help=text, description=f"{text.capitalize()}."), name)
    return top


def _flag(group: Any, usage: str, text: str, **options: Any) -> None:
    """`usage` is the flag as the help shows it, such as "--save FILE"."""
    flag, _, metavar = usage.partition(" ")
    if metavar:
        options["metavar"] = metavar
    group.add_argument(flag, help=text, **options)


def _column_list(command: _Parser, flag: str, text: str) -> None:
    _flag(command, f"{flag} A,B", text, type=_names, action="extend", default=[])


def _add_flags(command: _Parser, name: str) -> None:
    """In the order that the help lists them."""
    if uses_saved_model := name in ("predict", "evaluate"):
        _flag(command, "model", "a file written by fit --save")
    _flag(command, "data", _DATA)
    if not uses_saved_model:
        _add_model_flags(command)
    if name == "fit":
        _flag(command, "--model", "default: linear; the others need extras", choices=MODELS, default="linear")
        _flag(command, "--save FILE", "write the model here")
        _flag(command, "--report FILE", "write a self-contained HTML report here")
        text = "calibrate intervals on out-of-fold predictions, such as 0.9"
        _flag(command, "--coverage P", text, type=float)
        _flag(
            command, "--decode", "how the saved model chooses the level; default: median", choices=_DECODERS
        )
    elif name == "predict":
        text = "a CSV or Parquet file; default: standard output"
        command.add_argument("--output", "-o", metavar="FILE", help=text)
        _column_list(command, "--keep", "columns to copy to the output")
        _flag(command, "--interval", "add a conformal interval; needs fit --coverage", action="store_true")
    elif name == "evaluate":
        _flag(command, "--target COLUMN", "the true labels; default: the column that the model was fitted to")
        _flag(command, "--weights COLUMN", "default: a linear model's own, if the file has them")
    else:
        _flag(command, "--models A,B", f"of {', '.join(MODELS)}; default: all installed", type=_names)
        _flag(command, "--folds N", "default: 5", type=int, default=5)
        command.set_defaults(scheduler=None, model="linear")
    if uses_saved_model:
        _flag(
            command, "--decode", "how to choose the level; default: the model's own rule", choices=_DECODERS
        )
    if name != "predict":
        _flag(command, "--json", "print one JSON object", action="store_true")
    group = command.add_argument_group("reading the file (needed only where a message asks)")
    _flag(group, "--encoding", "if not UTF-8, UTF-16 or Windows-1252")
    _flag(group, "--sheet NAME", "of a spreadsheet; default: the one with the target")
    _flag(group, "--decimal MARK", "'.' or ','", choices=(".", ","))
    _flag(group, "--dates", "whether the day or the month comes first", choices=("dmy", "mdy"))
    _flag(group, "--header-rows N", "the names, then the questions, then rows to skip", type=int)
    text = 'more words or codes for no answer, such as "-99,Unknown"; COLUMN=CODE for one column'
    _flag(group, "--missing A,B", text, type=_names, action="extend", default=[])
    _flag(
        group,
        "--keep-non-answers",
        "keep answers such as Don't know, and codes such as 99",
        action="store_true",
    )
    if name != "compare":
        _flag(command, "--scheduler ADDRESS", "run on this Dask cluster, whose workers can read the files")


def _add_model_flags(command: _Parser) -> None:
    either = command.add_mutually_exclusive_group(required=True)
    _flag(either, "--target COLUMN", "the outcome, by name or question; the other answers are predictors")
    _flag(either, "--formula", 'such as "rating ~ dose * sex + (1 | clinic)"')
    _column_list(command, "--drop", "columns to leave out")
    _flag(
        command,
        "--levels LOW,...,HIGH",
        "the outcome's order; needed if its words do not give it",
        type=_names,
    )
    _column_list(command, "--categorical", "columns to read as categories, not as numbers or steps")
    _flag(command, "--group COLUMN", "hold out whole groups, such as people; it is no predictor")
    _flag(command, "--time COLUMN", "hold out the latest rows; it is no predictor")
    _flag(command, "--seed N", "for folds and learners; default: 0", type=_seed, default=0)
    group = command.add_argument_group("the linear model")
    _flag(group, "--link", "default: logit", choices=("logit", "probit", "cloglog", "loglog", "cauchit"))
    _flag(group, "--family", "default: cumulative", choices=("cumulative", "sequential", "adjacent"))
    _flag(group, "--thresholds", "default: flexible", choices=("flexible", "equidistant", "symmetric"))
    _flag(group, "--nominal TERMS", 'terms with a slope at each cut, such as sex,age or "~ sex * age"')
    _flag(group, "--scale TERMS", "terms that change the latent spread")
    _flag(group, "--frequency-weights COLUMN", "how many times each row was observed")
    _flag(group, "--sampling-weights COLUMN", "survey weights, with sandwich errors")
    _flag(group, "--cluster COLUMN", "cluster-robust errors, by the jackknife")
    _flag(group, "--strata COLUMN", "a survey's strata, in which --cluster is nested")
    _flag(group, "--population-size COLUMN", "each stratum's number of sampling units")
    _flag(group, "--subpopulation COLUMN", "true for the rows to fit; the others still count in the design")
    _flag(group, "--replicate-weights A,B", "columns, or a pattern such as 'rep*'", type=_names)
    _flag(group, "--replicate-scale S", "default: worked out from the weights", type=float)
    _flag(
        group,
        "--bias-reduction",
        "Firth's adjustment: finite estimates under separation",
        action="store_const",
        const=True,
    )
    _flag(group, "--errors", "plain sandwich errors and normal tests instead", choices=["sandwich"])
    _flag(group, "--alpha", "the strength of a penalty, or cv to choose it; default: 0", type=number_or_cv)
    _flag(group, "--l1-ratio R", "0 for ridge (the default) to 1 for lasso", type=float)
    _flag(group, "--quadrature-points N", "for one grouping factor; default: as needed", type=int)


def number_or_cv(text: str) -> float | str:
    return "cv" if text.lower() == "cv" else float(text)
