"""What each layer adds: its dump against the model's layer, run on the port's own inputs."""

from contextlib import suppress
from functools import cached_property
from statistics import median_low

import numpy as np

from tensorlab.diagnosis.layer_faults import JUMP, is_misaddressed
from tensorlab.diagnosis.layer_pairs import Pairs
from tensorlab.diagnosis.layer_scores import Score, score
from tensorlab.diagnosis.layer_values import Run
from tensorlab.diagnosis.layout import Diagnosis, diagnose_layout
from tensorlab.diagnosis.pair import Kind, Pair
from tensorlab.errors import TensorLabError

_MOST_DIAGNOSED = 3  # so that time stays linear in the layers


class Replay:
    """The model runs again only once something is asked. A folder cannot, and gives no errors."""

    def __init__(self, pairs: Pairs, run: Run) -> None:
        self._pairs, self._run = pairs, run

    @cached_property
    def _results(self) -> dict[str, Pair]:
        ends = {chain[-1]: name for name, chain in self._pairs.chains.items()}
        port, axes = {}, {}
        for end, name in ends.items():
            read = self._pairs.dumps[name].compare(value := self._run.values[end])
            if read and "float" in value.dtype.name and np.isfinite(read.ordered).all():
                port[end], axes[end] = read.ordered.astype(value.dtype), read.axes
        with suppress(TensorLabError):  # The model may refuse what a broken layer gave.
            return {ends[n]: Pair(value, port[n], axes[n]) for n, value in self._run.replay(port)}
        return {}

    @cached_property
    def _scores(self) -> dict[str, Score]:
        return {name: score(pair.found, pair.expected) for name, pair in self._results.items()}

    @cached_property
    def errors(self) -> dict[str, float]:
        return {name: each.least_noise for name, each in self._scores.items()}

    @cached_property
    def usual(self) -> float:
        """Among the layers that add any."""
        return median_low([each for each in self.errors.values() if each > 1e-4] or [0.0])

    @cached_property
    def _suspects(self) -> list[str]:
        """Those that add the most beyond their own rounding."""
        due = {name: each.rounding or self.usual or 1 for name, each in self._scores.items()}
        excess = {name: self.errors[name] / due[name] for name in due}
        worst = sorted(excess, key=lambda name: -excess[name])[:_MOST_DIAGNOSED]
        return [name for name in worst if excess[name] > 2]

    def fault(self, name: str, handed: float) -> Diagnosis | None:
        """One that is too small for a jump, and that no rounding causes.

        Quantising clips a few values and flattens faint filters, so such a loss must outweigh the
        noise `handed` in.
        """
        if name not in self._suspects:
            return None
        expected, found, axes, _ = self._results[name]
        tolerance = min(3 * self.usual, 0.1)
        own = diagnose_layout(found.ravel(), expected, axes=axes, tolerance=tolerance)
        is_lossy = own.best and (Kind.CLIP in own.best.change.kind or " lost (all" in own.best.lost)
        is_felt = self.errors[name] > max(handed, JUMP * self.usual)
        return own if is_misaddressed(own.best) or (is_lossy and is_felt) else None
