import pandas as pd
import pytest

from dro_join.cli import build_parser, file_options
from dro_join.learn.fit.matching import match_tables


@pytest.fixture
def matched(tmp_path, monkeypatch):
    """Match two tables as the command line would. Each is a frame, a file's text or its name."""
    monkeypatch.chdir(tmp_path)

    def saved(table, name):
        if isinstance(table, pd.DataFrame):
            table = table.to_csv(index=False)
        if "\n" not in table:
            return table
        (tmp_path / name).write_text(table, encoding="utf-8", newline="")
        return name

    def matched(left, right, flags=""):
        files = f"--labeled {saved(left, 'l.csv')} --auxiliary {saved(right, 'a.csv')}"
        args = build_parser().parse_args(f"inspect {files} --label owns {flags}".split())
        tables = file_options.read_pair(args)
        return match_tables(*tables, file_options.roles(args, *tables))

    return matched
