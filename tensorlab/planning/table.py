"""CSV as spreadsheets save and open it: finding the table, and keeping its cells' meaning."""

import csv
import os
from collections.abc import Iterable, Mapping

from tensorlab.planning.lifetime import Lifetime

MAX_LIFETIMES = 100_000
MAX_FILE_BYTES = 32 * 2**20
MAX_TITLE_LINES = 100

_SEPARATORS = ",;\t| "
# Each column's names: MiniMalloc's own, then those of a `Lifetime`.
_COLUMNS = {
    "id": ("id", "buffer", "buffer_id", "name"),
    "lower": ("lower", "start", "begin"),
    "upper": ("upper", "end"),
    "size": ("size", "nbytes"),
    "offset": ("offset",),
    "alignment": ("alignment",),
    "gaps": ("gaps",),
}
_REQUIRED = ("id", "lower", "upper", "size")


def write_table(
    path: str | os.PathLike[str], lifetimes: Iterable[Lifetime], offsets: Mapping[str, int]
) -> None:
    """Write one row for each lifetime."""
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*_REQUIRED, "offset"])
        writer.writerows((x.name, x.start, x.end, x.nbytes, offsets[x.name]) for x in lifetimes)
