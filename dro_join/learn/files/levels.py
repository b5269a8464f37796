"""A file's values, matched to the categories that a model or the other file has."""

from dro_join.learn.files import cells
from dro_join.learn.files.cells import Cell


def spelled_as(values: list[tuple[Cell, ...]], levels: list[str]) -> list[str]:
    """Each value as the level that is written like one of its aliases, or the only similar one."""
    exact = {cells.name_key(level): level for level in levels}
    similar: dict[str, list[str]] = {}
    for level in levels:
        similar.setdefault(cells.code_key(level), []).append(level)

    def spelled(aliases: tuple[Cell, ...]) -> str:
        for alias in aliases:
            alike = similar.get(cells.code_key(alias), [])
            if level := exact.get(cells.name_key(alias)) or (len(alike) == 1 and alike[0]):
                return level
        shown = aliases[0]
        return cells.tidy(shown) if cells.code_key(shown) in similar else cells.spelling(shown)

    return [spelled(aliases) for aliases in values]


def spelled_as_in_version_1(values: list[tuple[Cell, ...]], levels: list[str]) -> list[str]:
    """The matching that a model of format version 1 was fitted with, and so must predict with."""
    by_key = {cells.value_key(level): level for level in levels}
    found = ([by_key.get(cells.value_key(alias)) for alias in reversed(each)] for each in values)
    return [
        next(filter(None, known), cells.spelling(aliases[-1]))
        for known, aliases in zip(found, values, strict=True)
    ]
