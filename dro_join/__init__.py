"""The distributionally robust data join, with bounds that can be rechecked.

The public names are listed in ``__init__.pyi``, where type checkers read them. They load on first
use, so that ``import dro_join`` imports no numerical library.
"""

import lazy_loader

from dro_join.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
