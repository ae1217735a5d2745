"""What each layer adds: its dump against the model's layer, run on the port's own inputs."""

from contextlib import suppress
from functools import cached_property
from statistics import median_low

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.diagnosis.layer_pairs import Pairs
from tensorlab.diagnosis.layer_scores import score
from tensorlab.diagnosis.layer_values import Run
from tensorlab.errors import TensorLabError


class Replay:
    """The model runs again only once something is asked. A folder cannot, and gives no errors."""

    def __init__(self, pairs: Pairs, run: Run) -> None:
        self._pairs, self._run = pairs, run

    @cached_property
    def _port(self) -> dict[str, Array]:
        """Each dump, in the order and the type of its value."""
        port = {}
        for name, chain in self._pairs.chains.items():
            read = self._pairs.dumps[name].compare(value := self._run.values[chain[-1]])
            is_free = "float" in value.dtype.name or name in self._run.outputs  # and no shape
            if read and is_free and np.isfinite(read.ordered).all():
                port[name] = read.ordered.astype(value.dtype)
        return port

    @cached_property
    def results(self) -> dict[str, Array]:
        names = {self._pairs.chains[name][-1]: name for name in self._port}
        with suppress(TensorLabError):  # The model may refuse what a broken layer gave.
            again = self._run.replay({end: self._port[name] for end, name in names.items()})
            return {names[end]: value for end, value in again}
        return {}

    @cached_property
    def errors(self) -> dict[str, float]:
        return {name: score(self._port[name], x).least_noise for name, x in self.results.items()}

    @cached_property
    def usual(self) -> float:
        """Among the layers that add any."""
        return median_low([each for each in self.errors.values() if each > 1e-4] or [0.0])
