"""``python -m dro_join`` is ``dro-join``."""

from dro_join.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
