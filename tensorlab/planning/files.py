"""Reading lifetimes and plans from MiniMalloc's CSV."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tensorlab.errors import InvalidValueError, warn
from tensorlab.planning.cells import TOTAL, cell_to_name, cell_to_number
from tensorlab.planning.lifetime import Lifetime, whole_number
from tensorlab.planning.plan import Plan
from tensorlab.planning.table import Table, read_table


def read_lifetimes(path: str | os.PathLike[str]) -> list[Lifetime]:
    """Read a CSV file with the columns id, lower, upper and size; upper is exclusive.

    As in MiniMalloc, a column called `end` is inclusive, and reading one warns. Other separators,
    letter case, blank rows, a title and further columns make no difference.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "net.csv")
    ...     _ = path.write_text("id,lower,upper,size\\nimage,0,2,3072\\n")
    ...     read_lifetimes(path)
    [Lifetime(name='image', start=0, end=2, nbytes=3072)]
    """
    table = _without_total(read_table(path))
    lifetimes = _lifetimes(table)
    for caveat in _caveats(table):
        warn(f"{table.path}: {caveat}")
    return lifetimes


def read_plan(
    path: str | os.PathLike[str], *, alignment: int = 1, allow_clashes: bool = False
) -> Plan:
    """Read and check a plan that `Plan.save` or MiniMalloc wrote: lifetimes with an offset column.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "plan.csv")
    ...     Plan([Lifetime("image", 0, 2, 3072)], {"image": 128}).save(path)
    ...     read_plan(path).offsets
    {'image': 128}
    """
    table = _without_total(read_table(path))
    if "offset" not in table.headings:
        raise InvalidValueError(
            f"{table.path} has no offset column, so it is not a plan. "
            "Try tl.plan_memory(tl.read_lifetimes(path))."
        )
    lifetimes = _lifetimes(table)
    offsets = {}
    for lifetime, line in zip(lifetimes, table.rows, strict=True):
        with _blaming(table, line):
            offsets[lifetime.name] = _number(table, line, "offset")
    for caveat in _caveats(table, for_planning=False):
        warn(f"{table.path}: {caveat}")
    return Plan(lifetimes, offsets, alignment=alignment, allow_clashes=allow_clashes)


def _without_total(table: Table) -> Table:
    """Leave out a last row that is called "Total" and whose size is the sum of the others."""
    if len(table.rows) < 2:
        return table
    *lines, last = table.rows
    if not re.fullmatch(TOTAL, table.rows[last]["id"].strip(), re.IGNORECASE):
        return table
    rest = replace(table, rows={line: table.rows[line] for line in lines})
    total = sum(lifetime.nbytes for lifetime in _lifetimes(rest))
    with _blaming(table, last):
        return rest if _number(table, last, "size") == total else table


def _lifetimes(table: Table) -> list[Lifetime]:
    lifetimes = []
    line_of: dict[str, int] = {}
    for line, row in table.rows.items():
        with _blaming(table, line):
            name = cell_to_name(row["id"])
            if line_of.setdefault(name, line) != line:
                raise InvalidValueError(f"Line {line_of[name]} is called {name!r} too. Rename one.")
            start, end, nbytes = (_number(table, line, key) for key in ("lower", "upper", "size"))
            if table.headings["upper"] == "end":
                end += 1
            lifetimes.append(Lifetime(name, start, end, nbytes))
    return lifetimes


def _caveats(table: Table, *, for_planning: bool = True) -> Iterator[str]:
    """Give what the file may mean beyond the lifetimes that are read from it."""
    if table.headings["upper"] == "end":
        yield (
            "a column called 'end' is inclusive in MiniMalloc's format, so 1 was added to each. "
            "If yours is exclusive, call it 'upper'."
        )
    if any(row.get("gaps", "").strip() for row in table.rows.values()):
        yield "the gaps are not used: each buffer counts as alive from its start to its end."
    alignments = set()
    for line, row in table.rows.items():
        if for_planning and row.get("alignment", "").strip():
            with _blaming(table, line):
                alignments.add(_number(table, line, "alignment") or 1)
    if alignments - {1}:
        yield (
            f"the alignments, of up to {max(alignments)}, are not kept with the lifetimes. "
            "Pass plan_memory an alignment that is a multiple of them all."
        )


def _number(table: Table, line: int, column: str) -> int:
    heading = table.headings[column]
    number = cell_to_number(table.rows[line][column], heading, separator=table.separator)
    return whole_number(number, f"The {heading}")


@contextmanager
def _blaming(table: Table, line: int) -> Iterator[None]:
    """Put the file and the line in front of an error's message."""
    try:
        yield
    except InvalidValueError as error:
        raise InvalidValueError(f"{table.path}, line {line}: {error}") from None
