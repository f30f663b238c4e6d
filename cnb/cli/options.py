"""The command's arguments."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from cnb.cli.terminal import say
from cnb.config import __version__

FILE = "a CSV or TSV file, which may be gzipped (.gz), or a Parquet file (.parquet)"
MODEL = "a file from `cnb train` or from a model's `save`"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"cnb: error: {message}. See '{self.prog} --help'.")
        self.exit(2)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(prog="cnb", description="Naive Bayes for tables and text.")
    parser.add_argument("--version", action="version", version=f"cnb {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> Parser:
        return commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)

    evaluate = command("evaluate", "cross-validate: the confusion matrix and its metrics")
    _add_training(evaluate)
    evaluate.add_argument("--folds", type=int, default=5, metavar="N", help="5 by default")
    evaluate.add_argument("--json", action="store_true", help="print the results as JSON")
    evaluate.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw the matrix (.png, .svg, .pdf)"
    )

    train = command("train", "learn from a file of any size, and save the model")
    _add_training(train)
    train.add_argument(
        "-o", "--output", type=Path, required=True, metavar="MODEL", help="where to save it"
    )

    predict = command("predict", "write each row's class and probabilities as CSV")
    predict.add_argument("model", type=Path, metavar="MODEL", help=MODEL)
    predict.add_argument("--explain", action="store_true", help="add each row's main reasons")
    _add_columns(predict, "--keep", "copy this column, such as an identifier, to the output")
    _add_columns(predict, "--text", "the column that a TextNB model is to read")
    _add_columns(predict, "--ignore", "hide this column from a model that has no column names")
    _add_reading(predict)

    show = command("show", "print what a model has learnt")
    show.add_argument("model", type=Path, metavar="MODEL", help=MODEL)
    return parser.parse_args(arguments)


def _add_columns(parser: Parser, option: str, purpose: str) -> None:
    parser.add_argument(option, action="append", default=[], metavar="COLUMN", help=purpose)


def _add_training(parser: Parser) -> None:
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column of labels")
    _add_columns(parser, "--text", "read this column as words; repeat it, or give a,b")
    _add_columns(parser, "--categorical", "read this column as categories, as they are written")
    _add_columns(parser, "--ignore", "leave this column out")
    _add_reading(parser)


def _add_reading(parser: Parser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help=FILE)
    add = parser.add_argument_group("where the file is ambiguous").add_argument
    add("--encoding", default="utf-8", metavar="NAME", help="such as cp1252, latin-1 or utf-16")
    add("--no-header", action="store_true", help="the first row is data; columns are 1, 2, ...")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--dates", choices=["dmy", "mdy"], help="whether 01/02/2024 has its day or month first")
    add("--separator", type=_separator, metavar="MARK", help="one character, or 'tab'")
    add("--no-quotes", action="store_true", help="quotation marks are ordinary characters")
    texts: dict[str, Any] = {"action": "append", "default": [], "metavar": "TEXT"}
    add("--missing", **texts, help="a cell that means missing, beside NA, ? and the like")
    add("--not-missing", **texts, help="a usual marker, such as NA, that is a real value here")


def _separator(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1 or not text.isascii() or text in '"\r\n':
        raise argparse.ArgumentTypeError("give one ASCII character, or 'tab'")
    return text
