"""Access point names, spelled one way so that files and models can match them."""

import re

_BSSID = re.compile(
    r"(?:[0-9a-f]{2}[:\-_. ]){5}[0-9a-f]{2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}|[0-9a-f]{12}", re.I
)


def is_bssid(name: object) -> bool:
    """Whether this is a MAC address, in any of its usual spellings."""
    return _BSSID.fullmatch(str(name).strip()) is not None


def canonical_name(name: object) -> str:
    """A BSSID in lower case with colons. Any other name only loses the spaces around it.

    >>> canonical_name(" A4-2B-B0-11-0C-E2"), canonical_name("WAP001")
    ('a4:2b:b0:11:0c:e2', 'WAP001')
    """
    text = str(name).strip()
    return ":".join(re.findall("[0-9a-f]{2}", text.lower())) if is_bssid(text) else text


def positional_names(count: int) -> list[str]:
    """WAP001, WAP002, ... for files that do not name their access points."""
    return [f"WAP{number:03d}" for number in range(1, count + 1)]
