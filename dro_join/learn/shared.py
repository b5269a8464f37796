"""Two tables matched on their shared columns alone, for the audit and for fuse."""

import re
from collections.abc import Iterable
from dataclasses import replace

from dro_join.errors import InputError
from dro_join.learn.files.columns import Table
from dro_join.learn.fit.matching import Match, match_tables
from dro_join.learn.fit.roles import Roles

_UNUSED = re.compile(r" (was left out|counts as auxiliary, and is not read from .*?): ")


def match_shared(
    labeled: Table, auxiliary: Table, roles: Roles, aside: Iterable[str] = ()
) -> Match:
    """Other columns, and those set ``aside``, need not be readable as predictors."""
    key = labeled.options.key
    shared = roles.shared or [name for name in labeled.names if name in auxiliary]
    used = set(map(key, shared)) - set(map(key, aside))
    used |= {key(name) for name in (roles.labeled_weight, roles.auxiliary_weight) if name}
    others = [name for name in (*labeled.names, *auxiliary.names) if key(name) not in used]
    if clash := [name for name in roles.shared or () if key(name) not in used]:
        raise InputError(f"{clash[0]!r} has another role here. Take it out of the shared columns.")
    match = match_tables(labeled, auxiliary, replace(roles, ignore=[*roles.ignore, *others]))
    # The notices are worded for a model.
    kept = [notice for notice in match.notices if "adds no column" not in notice]
    reworded = (_UNUSED.sub(" is not matched on: ", n) if _UNUSED.search(n) else n for n in kept)
    return replace(match, notices=tuple(reworded))
