"""``save`` and ``load``, for both stored formats. An estimator's is read above ``storage``."""

from typing import Any

from dro_join.errors import InputError
from dro_join.storage.documents import decode_file, encode
from dro_join.storage.files import PathLike, read_json, write_json


def save(
    item: Any, path: PathLike, *, notes: dict[str, Any] | None = None, rows: bool = False
) -> None:
    """Write a problem, model, solution, audit, proof or estimator as JSON, whole or not at all.

    Parameters
    ----------
    item
        What to store. A fitted join estimator gives the file that ``dro-join fit`` writes.
    path
        The file. A name that ends in .gz is compressed.
    notes
        Stored for people, and never read back.
    rows
        Whether an estimator's file holds the rows of both tables, and with them its certificate.
    """
    if not hasattr(item, "fit_tables"):
        if rows:
            raise InputError("rows=True is for a fitted join estimator. Leave it out.")
        return write_json(path, encode(item, notes))
    from dro_join.learn.estimators.stored import to_document

    return write_json(path, to_document(item, rows=rows) | ({"notes": notes} if notes else {}))


def load(path: PathLike) -> Any:
    """Read what ``save`` or ``dro-join fit`` wrote. It checks the form; ``verify``, the claims.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    object
        The problem, model, solution, audit, proof or fitted estimator that it holds.
    """
    document = read_json(path)
    if document.get("format") != "dro_join.table_model":
        return decode_file(document, path)
    from dro_join.learn.estimators.stored import from_document

    return from_document(document, path)
