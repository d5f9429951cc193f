"""What every step of reading shares: the user's options, the notes so far, and the size limits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from adaloc.errors import InputError

MAX_SCANS = 2_000_000
MAX_CELLS = 1_200_000_000  # scans × access points, at 8 bytes each
MAX_BYTES = 5_000_000_000  # of all files together, unpacked


@dataclass
class Reading:
    """The options of `read_survey`, which describes them."""

    columns: Mapping[str, str | None] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    access_points: Sequence[str] = ()
    floors: Mapping[str, int] = field(default_factory=dict)
    not_heard: float | None = None
    day_first: bool | None = None
    decimal: str | None = None
    labelled: bool = True
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def check_size(name: str, *, scans: int = 0, cells: int = 0, size: int = 0) -> None:
    """Refuse input that is past a limit."""
    limits = (scans, MAX_SCANS, "scans"), (cells, MAX_CELLS, "cells"), (size, MAX_BYTES, "bytes unpacked")
    for found, limit, unit in limits:
        if found > limit:
            raise InputError(f"{name} has over {limit:,} {unit}, which is the limit. Split it by building.")


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names in quotes, for a message; a long list keeps its two ends."""
    quoted = [f'"{str(name)[:60]}"' for name in names]
    if len(quoted) > most:
        quoted[3 : 3 - most] = [f"({len(quoted) - most} more)"]
    return ", ".join(quoted)
