"""The command's flags."""

import argparse
import csv
from collections.abc import Sequence
from typing import NoReturn

from ordinate._version import __version__

MODELS = ("linear", "boosting", "mlp", "ensemble")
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
        # argparse would take the scale -2,-1,0,1,2 for a flag.
        if joined[-1:] == ["--levels"] and "," in word:
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return _parser().parse_args(joined)


def _parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="ordinate",
        description="Ordinal regression for ranked outcomes, from a file to a summary, a report and predictions.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"ordinate {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    fit, predict, evaluate, compare = (
        commands.add_parser(name, help=text, description=f"{text.capitalize()}.")
        for name, text in {
            "fit": "fit a model and print its summary",
            "predict": "write each row's predicted level and probabilities",
            "evaluate": "score a saved model on labelled rows",
            "compare": "cross-validate the models against a baseline with no features",
        }.items()
    )
    for command in (predict, evaluate):
        command.add_argument("model", help="a file written by fit --save")
    for command in (fit, predict, evaluate, compare):
        command.add_argument("data", help=_DATA)
    for command in (fit, compare):
        _add_model_flags(command)

    fit.add_argument(
        "--model", choices=MODELS, default="linear", help="default: linear; the others need extras"
    )
    fit.add_argument("--save", metavar="FILE", help="write the model here")
    fit.add_argument("--report", metavar="FILE", help="write a self-contained HTML report here")
    fit.add_argument(
        "--coverage",
        type=float,
        metavar="P",
        help="hold out a fifth of the rows to calibrate conformal intervals, such as 0.9",
    )
    predict.add_argument(
        "--output", "-o", metavar="FILE", help="a CSV or Parquet file; default: standard output"
    )
    _add_column_list(predict, "--keep", "columns to copy to the output")
    predict.add_argument(
        "--interval", action="store_true", help="add a conformal interval; needs fit --coverage"
    )
    evaluate.add_argument(
        "--target", metavar="COLUMN", help="the true labels; default: the column that the model was fitted to"
    )
    evaluate.add_argument(
        "--weights", metavar="COLUMN", help="default: a linear model's own, if the file has them"
    )
    for command in (predict, evaluate):
        command.add_argument(
            "--decode", choices=("median", "mode", "mean"), help="how to choose the level; default: median"
        )
    compare.add_argument(
        "--models", type=_names, metavar="A,B", help=f"of {', '.join(MODELS)}; default: all installed"
    )
    compare.add_argument("--folds", type=int, default=5, metavar="N", help="default: 5")
    for command in (fit, evaluate, compare):
        command.add_argument("--json", action="store_true", help="print one JSON object")
    for command in (fit, predict, evaluate, compare):
        _add_file_flags(command)
    compare.set_defaults(scheduler=None, model="linear")
    for command in (fit, predict, evaluate):
        command.add_argument(
            "--scheduler",
            metavar="ADDRESS",
            help="run on this Dask cluster, whose workers can read the files",
        )
    return top


def _add_column_list(command: argparse.ArgumentParser, flag: str, text: str) -> None:
    command.add_argument(flag, type=_names, action="extend", default=[], metavar="A,B", help=text)


def _add_model_flags(command: argparse.ArgumentParser) -> None:
    outcome = command.add_mutually_exclusive_group(required=True)
    outcome.add_argument("--target", metavar="COLUMN", help="the outcome; every other column is a predictor")
    outcome.add_argument("--formula", help='such as "rating ~ dose * sex + (1 | clinic)"')
    _add_column_list(command, "--drop", "columns to leave out")
    command.add_argument(
        "--levels", type=_names, metavar="LOW,...,HIGH", help="the outcome's order; needed if it is text"
    )
    _add_column_list(command, "--categorical", "columns to read as categories")
    command.add_argument(
        "--seed", type=_seed, default=0, metavar="N", help="for folds and learners; default: 0"
    )
    group = command.add_argument_group("the linear model")
    group.add_argument(
        "--link", choices=("logit", "probit", "cloglog", "loglog", "cauchit"), help="default: logit"
    )
    group.add_argument(
        "--family", choices=("cumulative", "sequential", "adjacent"), help="default: cumulative"
    )
    group.add_argument(
        "--thresholds", choices=("flexible", "equidistant", "symmetric"), help="default: flexible"
    )
    group.add_argument("--nominal", metavar="TERMS", help='terms with a slope at each cut, such as "~ sex"')
    group.add_argument("--scale", metavar="TERMS", help="terms that change the latent spread")
    group.add_argument("--frequency-weights", metavar="COLUMN", help="how many times each row was observed")
    group.add_argument("--sampling-weights", metavar="COLUMN", help="survey weights, with sandwich errors")
    group.add_argument("--cluster", metavar="COLUMN", help="cluster-robust errors")
    group.add_argument("--alpha", type=float, help="the strength of a penalty; default: 0")
    group.add_argument("--l1-ratio", type=float, metavar="R", help="0 for ridge (the default) to 1 for lasso")
    group.add_argument(
        "--quadrature-points", type=int, metavar="N", help="for one random effect; default: as needed"
    )


def _add_file_flags(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("reading the file (needed only where a message asks)")
    group.add_argument("--encoding", help="if not UTF-8, UTF-16 or Windows-1252")
    group.add_argument("--sheet", metavar="NAME", help="of a spreadsheet; default: the first")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ','")
    group.add_argument("--dates", choices=("dmy", "mdy"), help="whether the day or the month comes first")
