"""Which dump belongs to which value: by its name, unless it plainly holds another."""

from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.core.layouts.shape import Shape
from tensorlab.diagnosis.layer_files import Folder, form_of
from tensorlab.diagnosis.layer_scores import RESCALED, Dump, distances, score
from tensorlab.diagnosis.layer_search import LIKE, NEAR, SAME, Search
from tensorlab.diagnosis.layer_values import Run
from tensorlab.diagnosis.pair import Pair, disorder, disorder_by_row
from tensorlab.diagnosis.reference import thinned
from tensorlab.errors import InvalidValueError
from tensorlab.words import first_few


class Pairs(NamedTuple):
    """For each value that has one: its dump, and the chain of fused steps that this ends."""

    dumps: dict[str, Dump]
    chains: dict[str, tuple[str, ...]]
    misplaced: dict[str, str]  # a value whose file holds another, and that other
    unmatched: list[str]
    notes: list[str]


def pair_up(folder: Folder, run: Run, dtype: DTypeLike | None) -> Pairs:
    names = list(run.values)
    named = folder.by_name({name: run.steps[name].alias for name in names})
    named = {name: file for name, file in named.items() if file not in run.spent}
    dumps, unmatched, notes = _read(folder, run, dtype, set(named.values()))
    rows = {dump.file: row for row, dump in enumerate(dumps)}
    named = {name: file for name, file in named.items() if file in rows}
    table = distances(dumps, list(run.values.values()))
    columns = {name: column for column, name in enumerate(names)}

    chains, misplaced = {}, {}
    named_dumps = {name: dumps[rows[file]] for name, file in named.items()}
    for name, file in named.items():
        chain = chains[name] = _fusion(name, run, named_dumps)
        distance = table[rows[file]]
        own, least = distance[columns[chain[-1]]], distance.min()
        is_near = least >= RESCALED and own < NEAR  # A gentle curve is a line of its input.
        if least < NEAR and own > 10 * least + SAME and not is_near:
            twins = [names[at] for at in np.flatnonzero(distance <= 1.01 * least)]
            misplaced[name] = max(twins, key=named.__contains__)  # A Reshape changes no element.
    # A step that was skipped leaves a copy of an earlier dump, which tells nothing of the numbers.
    firsts = {dump.fingerprint: dump.file for dump in reversed(dumps)}
    moved = {a: b for a, b in misplaced.items() if firsts[named_dumps[a].fingerprint] == named[a]}
    forms = {name: form_of(folder.files[file]) for name, file in named.items()}
    is_held = table[[rows[file] for file in rows.keys() - named.values()]] < SAME
    unfit = [x for x in named if np.isinf(table[rows[named[x]], columns[x]])]
    counters = _counters(forms, moved, [x for x in unfit if is_held[:, columns[x]].any()], run)
    named = {name: file for name, file in named.items() if forms[name] not in counters}
    misplaced = {name: other for name, other in misplaced.items() if name in named}
    swapped = any(misplaced.get(other) == name for name, other in misplaced.items())
    if held := [f"{folder.label(named[a])} holds {b}" for a, b in misplaced.items()]:
        notes.append(f"{'Swapped' if swapped else 'Under another name'}: {first_few(held)}.")

    known = {columns[name]: rows[file] for name, file in named.items()}
    search = Search(table, dumps, run, known)
    search.complete([folder.files[dump.file] for dump in dumps])
    owners = {names[column]: dumps[row] for column, row in sorted(search.owners.items())}
    if not owners:
        raise InvalidValueError(
            f"No file in {folder.path} is named after a value of the reference, or is like one. "
            f"Their names are like {names[-3:]}; write any / or : as _."
            + "".join(f" {note}" for note in notes[:1])
        )
    chains = {name: chains[name] if name in named else (name,) for name in owners}
    unnamed = [(columns[name], rows[owners[name].file]) for name in owners if name not in named]
    told = [
        (table[r, c] < LIKE, f"{folder.label(dumps[r].file)} as {names[c]}") for c, r in unnamed
    ]
    remarks = {
        "Matched by value": [words for is_like, words in told if is_like],
        "Matched only by place or by part of the name": [w for is_like, w in told if not is_like],
        "Copies of other dumps, or of weights": [
            folder.label(dumps[row].file) for row in sorted(search.copies)
        ],
        "Not dumps, and left out": folder.left_out,
    }
    notes += [f"{what}: {first_few(listed)}." for what, listed in remarks.items() if listed]
    unmatched += [folder.label(dumps[row].file) for row in search.left]
    return Pairs(owners, chains, misplaced, unmatched, notes)


def _counters(
    forms: dict[str, str], moved: dict[str, str], ousted: list[str], run: Run
) -> set[str]:
    """The forms of names, such as "blob_#", in which the two engines count differently.

    The file of each `moved` value holds another. An `ousted` one is in a file that has no name.
    """
    strays = ousted + [name for name, other in moved.items() if other not in forms]
    outputs = {name for name in run.outputs if run.steps[name].op}  # These keep their names.
    shifted = {x for x, other in moved.items() if moved.get(other) != x} - outputs
    sizes, counts = Counter(forms.values()), Counter(forms[name] for name in shifted)
    # After a fault, a few scattered dumps of many are like some other value by chance.
    in_a_row = {forms[a] for a, b in pairwise(forms) if a in shifted and b in shifted}
    common = {form for form, count in counts.items() if count > max(1, sizes[form] / 10)}
    return common | {x for x in in_a_row if counts[x] > 1} | {forms[x] for x in strays} & {"#"}


def _read(
    folder: Folder, run: Run, dtype: DTypeLike | None, named: set[Path]
) -> tuple[list[Dump], list[str], list[str]]:
    """The dumps that hold values, the files that should and do not, and what is wrong with them."""
    dumps, faults, may_be_empty = [], {}, len(run.empty)
    for file in (file for file in folder.files if file not in run.spent):
        try:
            if file.stat().st_size and (dump := Dump(file, dtype)).readings[0].size:
                dumps.append(dump)
            elif file in named or not may_be_empty:
                faults[file] = f"{folder.label(file)} is empty."
            else:
                may_be_empty -= 1
        except InvalidValueError as error:
            if file in named:
                raise
            faults[file] = str(error)
    return dumps, [*map(folder.label, faults)], [*faults.values()]


def _fusion(name: str, run: Run, named: Mapping[str, Dump]) -> tuple[str, ...]:
    """An engine's dump of a layer holds the result of what it has fused into it."""
    best: tuple[str, ...] = (name,)
    dump, least = named[name], np.inf

    def is_apart(later: str) -> bool:
        """With no graph: it has a dump of its own, and is no curve or line that worked in place."""
        if later not in named or named[later].fingerprint != dump.fingerprint:
            return later in named
        pair = Pair(run.values[name], run.values[later], Shape(run.values[name].shape).axes)
        return min(disorder(*map(thinned, pair[:2])), disorder_by_row(pair).max()) > 0.01

    for chain in run.fusions(name) if name in run.epilogues else ():
        if run.steps[name].op or not any(map(is_apart, chain[1:])):
            read = dump.compare(value := run.values[chain[-1]])
            noise = score(read.ordered, value).noise if read else np.inf
            # Noise hides much of what a ReLU does, but not that nothing is negative.
            lows = read and (read.ordered.min(), value.min(), run.values[best[-1]].min() < 0)
            gain = 1.2 if lows == (0, 0, True) else 0.8
            if noise < gain * least and (len(chain) == 1 or noise < 1):
                best, least = chain, noise
    return best
