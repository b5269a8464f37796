"""Notices are sentences that a fit returns. Each front shows them in its own way.

They name an option by its flag, and quote whatever they take from a cell. A hint that only the
command can use stands in brackets, as "(see --pair)" does.
"""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from dro_join.errors import InputError
from dro_join.learn.files.cells import counted


class Remark(str):
    """A notice that asks for no action, so that an estimator records it without a warning."""

    __slots__ = ()


class Question(str):
    """A notice that asks whether a value means "missing". No fit would be right both ways."""

    __slots__ = ()


class OpenGap(str):
    """The notice of a solve that missed its tolerance."""

    __slots__ = ()


def imputed_notices(cells: Mapping[str, int], how: str = "with the column's mean") -> list[str]:
    each = ", ".join(f"{name!r} {number:,}" for name, number in cells.items() if number)
    total = counted(sum(cells.values()), "missing cell")
    return [Remark(f"{total} imputed {how}: {each}.")] if each else []


_QUOTED = re.compile(r"""(?<!\w)(\{[^{}]*\}|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
_ENTRY = r"""(?:'[^']*=[^']*'(?:"'"'[^']*')*|[^\s']+=[^\s;]*)"""  # COLUMN=VALUE, as shlex quotes it
_MARKS = re.compile(rf"--((?:not-)?missing) {_ENTRY}(?: --\1 {_ENTRY})*")
_ARGUMENTS = {
    "--large": "max_pairs=inf",
    "--weight": "labeled_weight=, auxiliary_weight=",
    **{
        f"--{name.replace('_', '-')}": f"{name}="
        for name in ("missing", "not_missing", "categorical", "numeric", "ignore", "time_limit")
    },
}


def with_arguments(notice: str) -> str:
    """The notice, with the estimators' arguments in place of the command's flags."""

    def marks(found: re.Match[str]) -> str:
        entries = [word for word in shlex.split(found[0]) if not word.startswith("--")]
        return f"{found[1].replace('-', '_')}={entries}"

    notice = re.sub(
        r" \(see --\w+\)|,[^,.]* --(skip-rows|encoding)(?=,)", "", _MARKS.sub(marks, notice)
    )
    notice = re.sub(r"--(formulation|loss) (\w+)", r"\1='\2'", notice)
    return re.sub(r"--[a-z-]+", lambda flag: _ARGUMENTS.get(flag[0], flag[0]), notice)


@contextmanager
def naming_arguments() -> Iterator[None]:
    """Reword errors likewise."""
    try:
        yield
    except InputError as error:
        error.args = (with_arguments(str(error)),)
        raise


def without_cells(notice: str, public: Collection[str]) -> str:
    """The notice, with "…" for every quoted text that is not among ``public``."""
    shown = set(map(repr, public))
    return _QUOTED.sub(lambda text: text[0] if text[0] in shown else "…", notice)
