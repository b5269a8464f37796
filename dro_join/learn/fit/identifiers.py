"""Columns that describe a survey's design, not its respondents: identifiers and weights."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from dro_join.arrays import Array
from dro_join.learn.files.cells import name_key
from dro_join.learn.files.columns import Column
from dro_join.learn.files.grids import Declared

FEWEST_IDENTIFIERS = 12  # fewer distinct values are more likely the codes of a category
MOST_ROWS_EACH = 12  # that one household, or one person in a panel, has on average
FEWEST_REPLICATES = 10  # of a numbered family of "weights", for it not to be body weights

# Names are compared as words in lower case, with one space between them.
_ID_NAME = re.compile(
    r"\b((hh?|p|pers|fam|case)?id|uuid|guid|mrn|ssn)\d*\b|\b[a-z]{,10}idp?\d*$"
    r"|\bid(no|nr|num|code|hh|ind|pers|men)|^(seqn|serial|sernum|hhx)$"
    r"|^(hh|pers|case|serial|household|person|respondent) ?(no|nr|num|number)$"
)
_WORD_IN_ID = re.compile(
    r"(aid|oid|[lq]uid|acid|lipid|valid|solid|covid|grid|brid|\bbid|rapid|humid|\bmid|kid|"
    r"(ce|lo|ch)rid)\d*$"
)
_MAYBE_ID_NAME = re.compile(  # "mass index" and "key" may be measurements
    r"\b(key|index|identifier|unnamed)\b"
    r"|^(row|record|case|serial|account|patient|customer)? ?(no|nr|number|#)$"
)
_WEIGHT = r"(wt|wgt|wght|weight)s?"
_REPLICATE = re.compile(r"(rep|boot|bs|jk|jack|brr)[a-z]* ?w|^w[a-z]* ?(rep|bs|jk|brr)|^[a-z]?rw$")
_WEIGHT_NAME = re.compile(
    rf"(fi?na?l|samp|sample|sampling|survey|svy|design|p|per|person|h|hh|household|ps|psp|d|asec)"
    rf" ?{_WEIGHT}|p?wgtp|wtfinl|wtssall|wt(int|mec)\w+"
)


def _words(name: str) -> str:
    name = re.sub(r"(?<=[a-z])(I[Dd])$", r" \1", name)
    return " ".join(re.findall(r"[^\W_]+|#", name_key(name)))


def is_named_id(name: str) -> bool:
    """Whether the name says identifier, as "HH.P.id", "hhid" and "pidp" do, and "paid" does not."""
    words = _words(name)
    return bool(_ID_NAME.search(words)) and not _WORD_IN_ID.search(words)


def is_identifier(columns: Sequence[Column]) -> bool:
    """Whether a column, given as it stands in each file, names rows rather than describing them."""
    rows = sum(int(column.counts.sum()) for column in columns)
    distinct = sum(len(column.values) for column in columns)
    if any(column.field.declared is Declared.INDEX for column in columns) and (
        distinct == rows or columns[0].name.startswith("__index_level_")
    ):
        return True
    numeric = [column.readings[(column.marks or ".")[0]] for column in columns if column.is_numeric]
    whole = not any((values % 1 > 0).any() for values in numeric)
    if any(is_named_id(column.name) for column in columns):
        if not whole:  # 3695.02 may be a household and a person in it
            return "id" in _words(columns[0].name).split() and distinct > 0.9 * rows
        fewest = max(FEWEST_IDENTIFIERS * len(columns), rows / MOST_ROWS_EACH)
        return distinct > min(rows / 2, fewest)
    if not whole:
        return False
    if _MAYBE_ID_NAME.search(_words(columns[0].name)):
        return distinct == rows
    if not numeric:
        return rows >= 10 and len({key for c in columns for key in c.keys}) > 0.5 * rows + 5
    if len(numeric) == 2 and _numbered_in_turn(columns, numeric):
        return True
    # Measurements this dense would repeat: n draws from a range R give about n²/2R equal pairs.
    repeats = sum(len(v) ** 2 / (2 * (np.nanmax(v) - np.nanmin(v) + 1)) for v in numeric)
    return bool(distinct == rows and repeats >= 7)


def _numbered_in_turn(columns: Sequence[Column], values: Sequence[Array]) -> bool:
    """Whether both files count upward through many numbers, in ranges that do not meet."""
    for column, own in zip(columns, values, strict=True):
        steps = np.diff(own[column.codes[column.codes >= 0]])
        many = len(own) > max(FEWEST_IDENTIFIERS, len(steps) / MOST_ROWS_EACH)
        if not (many and (steps >= 0).all()):
            return False
    return bool(values[0].max() < values[1].min() or values[1].max() < values[0].min())


def replicate_weights(names: Collection[str], weights: Collection[str]) -> set[str]:
    """Those of ``names`` that are numbered replicates of a weight, as repwt1 or PWGTP80 are.

    ``weights`` are the names of the weights in use.
    """
    found = {name: re.fullmatch(r"(\D+?) ?\d+", _words(name)) for name in names}
    stems = {name: match[1] for name, match in found.items() if match}
    sizes = Counter(stems.values())

    def replicated(stem: str) -> bool:
        many = sizes[stem] >= FEWEST_REPLICATES and re.search(r"wt|wgt|wght|weight|^w$", stem)
        named = stem in map(_words, weights) or is_named_weight(stem) or _REPLICATE.search(stem)
        return sizes[stem] > 1 and bool(many or named)

    return {name for name, stem in stems.items() if replicated(stem)}


def is_named_weight(name: str) -> bool:
    """Whether the name says sampling weight, as "finalwt" does, and "weight" need not."""
    return bool(_WEIGHT_NAME.fullmatch(_words(name)))
