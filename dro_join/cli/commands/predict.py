"""``dro-join predict``: a fitted model's answer for each row of a file."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from dro_join.cli import file_options
from dro_join.cli.exits import Exit
from dro_join.errors import InputError

if TYPE_CHECKING:
    from dro_join.arrays import Array
    from dro_join.learn.fit.model_file import TableModel


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "predict",
        help="predict each row of a file with a fitted model",
        description="Write CSV with one row for each row of NEW: its identifiers, the prediction, "
        "and the probability of the positive class, or of each of many. NEW may lack "
        "all but the shared columns.",
    )
    parser.add_argument("model", metavar="MODEL", help="the file written by dro-join fit")
    parser.add_argument("new", metavar="NEW", help="the rows to predict")
    parser.add_argument("--out", metavar="FILE", help="where to write (default: standard output)")
    file_options.add_columns(parser, "--keep", "columns of NEW to copy (default: its identifiers)")
    parser.add_argument("--json", action="store_true", help="write JSON instead of CSV")
    file_options.add_reading(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> Exit:
    import json

    from dro_join.learn.files.cells import counted, name_key, tidy
    from dro_join.learn.files.writing import csv_text
    from dro_join.learn.fit.model_file import from_document
    from dro_join.storage.files import read_json

    file_options.check_outputs([args.out], [args.model, args.new])
    model = from_document(read_json(args.model, large=args.large), args.model)
    table = file_options.read(args, "new", model.names, model.options)
    names = (
        [name for name in model.identifiers if name in table] if args.keep is None else args.keep
    )
    kept = [[c if isinstance(c, str) else tidy(c) for c in table[name].content] for name in names]
    frame = model.read(table)
    scores = model.predictor.scores(frame)
    answers, about = _answers(model, scores)
    if clash := [name for name in names if name_key(name) in map(name_key, answers)]:
        raise InputError(f"--keep {clash[0]} would repeat a column of the output. Rename it.")
    predictions = answers["prediction"]
    notices = [*model.notices(table, frame), *model.sign_notices(scores)]
    if (empty := frame.isna().all(axis=1).to_numpy()).any():
        notices.append(
            f"{counted(int(empty.sum()), 'row')} had no value that the model uses, the first on "
            f"{table.place(int(empty.argmax()))}: the prediction is that of an average row."
        )
    if len(predictions) >= 10 and len(set(predictions)) == 1:
        kind = "class" if about else "value"
        notices.append(f"Only one {kind} is predicted: every row is {predictions[0]!r}.")
    file_options.tell(notices)

    header = [*names, *answers]
    rows = zip(*kept, *answers.values(), strict=True)
    if args.json:
        records = [dict(zip(header, row, strict=True)) for row in rows]
        content = json.dumps(about | {"rows": records, "notices": notices}) + "\n"
    else:
        content = csv_text(header, rows)
    file_options.write(args, content)
    return Exit.OK


def _answers(model: TableModel, scores: Array) -> tuple[dict[str, list[Any]], dict[str, Any]]:
    """The output's own columns by name, and what its JSON says of the classes."""
    from dro_join.learn.files.labels import Quantity
    from dro_join.learn.fit.scores import likeliest, probabilities

    if isinstance(label := model.label, Quantity):
        return {"prediction": scores.tolist()}, {}
    word = "probability" if model.log_odds else "score"
    figures = probabilities(scores) if model.log_odds else scores.reshape(len(scores), -1)
    answers = {"prediction": [label.shown[k] for k in likeliest(scores).tolist()]}
    if label.positive:
        return answers | {word: figures[:, -1].tolist()}, {"positive": label.shown[1]}
    names = [f"{word}_{name}" for name in label.shown]
    return answers | dict(zip(names, figures.T.tolist(), strict=True)), {"classes": label.shown}
