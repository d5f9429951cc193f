"""Where adaloc finds its own files, and where it writes. An installed package is never written to."""

import os
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).parent
# A wheel carries notebooks/, figures/ and data/registry.txt; a checkout has them at its top.
_IN_CHECKOUT = not (PACKAGE / "shipped").is_dir()
SHIPPED = PACKAGE.parents[1] if _IN_CHECKOUT else PACKAGE / "shipped"


def cache_folder() -> Path:
    """Finished fits: `ADALOC_CACHE`, else `.cache` in a checkout, else the user's cache."""
    default = SHIPPED / ".cache" if _IN_CHECKOUT else user_cache_path("adaloc") / "fits"
    return Path(os.environ.get("ADALOC_CACHE") or default).expanduser()


def data_folder() -> Path:
    """Public data files: `ADALOC_DATA`, else `data` in a checkout, else the user's cache."""
    default = SHIPPED / "data" if _IN_CHECKOUT else user_cache_path("adaloc") / "data"
    return Path(os.environ.get("ADALOC_DATA") or default).expanduser()
