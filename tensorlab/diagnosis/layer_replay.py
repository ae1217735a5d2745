"""What each layer adds: its dump against the model's layer, run on the port's own inputs.

One more run, in eight bits, tells how much each layer could add in a port that is right.
"""

from bisect import bisect_left
from contextlib import suppress
from functools import cached_property
from statistics import median_low
from typing import Any

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.layer_pairs import Pairs
from tensorlab.diagnosis.layer_scores import EXACT, best_line, score
from tensorlab.diagnosis.layer_values import Run
from tensorlab.diagnosis.reference import masked, thinned
from tensorlab.errors import TensorLabError
from tensorlab.models.graph import Node, Read

WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")


class Replay:
    """The model runs again only once something is asked. A folder cannot, and gives no errors."""

    def __init__(self, pairs: Pairs, run: Run) -> None:
        self._pairs, self._run = pairs, run

    @cached_property
    def _reads(self) -> dict[str, tuple[Array, bool]]:
        """Each dump, in the order and the type of its value, and whether it was given a scale."""
        reads = {}
        for name, chain in self._pairs.chains.items():
            read = self._pairs.dumps[name].compare(value := self._run.values[chain[-1]])
            is_free = "float" in value.dtype.name or name in self._run.outputs  # and no shape
            if read and is_free and not np.isnan(read.ordered).any():
                before, after = ((thinned(x, 256) % 1).any() for x in (read.flat, read.ordered))
                reads[name] = read.ordered.astype(value.dtype), bool(after and not before)
        return reads

    @cached_property
    def _port(self) -> dict[str, Array]:
        return {name: values for name, (values, _) in self._reads.items()}

    @cached_property
    def fitted(self) -> set[str]:
        """The dumps in integers. Their scales suit the reference, and soak up some noise."""
        return {name for name, (_, is_fitted) in self._reads.items() if is_fitted}

    @cached_property
    def _ends(self) -> dict[str, str]:
        """The dumps by the value that they hold, which for a fused layer is a later one."""
        return {self._pairs.chains[name][-1]: name for name in self._port}

    def _again(self, read: Read | None) -> dict[str, Array]:
        if self._run.replay:
            port = {end: self._port[name] for end, name in self._ends.items()}
            with suppress(TensorLabError):  # The model may refuse what a broken layer gave.
                return {self._ends[end]: masked(x) for end, x in self._run.replay(port, read)}
        return {}

    @cached_property
    def _plain(self) -> dict[str, Array]:
        return self._again(None)

    @cached_property
    def results(self) -> dict[str, Array]:
        """Where noise takes one past the range of both its value and its dump, that is cut off.

        A quantised layer does so, and is the nearer to its value for it.
        """
        results = {}
        for name, result in self._plain.items():
            both = self._port[name], self._run.values[self._pairs.chains[name][-1]]
            results[name] = result.clip(min(x.min() for x in both), max(x.max() for x in both))
        return results

    @cached_property
    def errors(self) -> dict[str, float]:
        """Integers get another scale here, which suits the result and not the reference."""
        errors = {}
        for name, result in self.results.items():
            found = self._port[name]
            found = best_line(found, result) if name in self.fitted else found
            errors[name] = score(found, result).least_noise
        return errors

    @cached_property
    def usual(self) -> float:
        """Among the layers that add any."""
        return median_low([each for each in self.errors.values() if each > EXACT] or [0.0])

    @cached_property
    def _rising(self) -> list[float]:
        return sorted(self.errors.values())

    def rivals(self, name: str, share: float) -> int:
        """How many other layers add at least that share of what this one does."""
        return len(self._rising) - bisect_left(self._rising, share * self.errors[name]) - 1

    @cached_property
    def due(self) -> dict[str, float]:
        """What each layer adds in eight bits. Less, if the port's layers with weights are finer."""
        weighted: set[str] = set()  # with such a layer between them and the dumps before
        for name, step in self._run.steps.items():
            hidden = (read for read in step.reads if read not in self._ends)
            if step.op in WEIGHTED or not weighted.isdisjoint(hidden):
                weighted.add(name)
        dumped = [self._ends[end] for end in weighted & self._ends.keys()]
        names = [name for name in dumped if self.errors.get(name, 0) > EXACT]
        if not names or len(names) == 1 < len(dumped):  # One alone has a fault.
            return {}

        def read(node: Node, name: str, value: Any) -> Any:
            is_known = name in self._ends and node.op not in WEIGHTED
            return value if is_known else _in_eight_bits(value)

        coarse = {n: score(x, self._plain[n]).least_noise for n, x in self._again(read).items()}
        shares = [self.errors[name] / coarse[name] for name in names if coarse.get(name)]
        share = min(3 * median_low(shares or [0.0]), 1)
        return {name: share * x for name, x in coarse.items() if x < np.inf}


def _in_eight_bits(values: Any) -> Any:
    """With one scale for all. A vector is a bias or a parameter, and a mask's number stays."""
    if not isinstance(values, np.ndarray) or values.dtype.kind != "f" or values.ndim < 2:
        return values
    is_plain = np.isfinite(masked(values))
    step = (values.max(initial=0, where=is_plain) - values.min(initial=0, where=is_plain)) / 255
    return np.where(is_plain, np.round(values / step) * step, values) if step else values
