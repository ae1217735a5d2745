"""A camera loop around a network that returns one number, with its results read late or at once."""

import time
from collections import deque
from typing import NamedTuple

import numpy as np

import tensorlab as tl
from tensorlab.core.devices.registry import DeviceLike
from tensorlab.core.layouts.shape import Array

CHANNELS, LAYERS, FRAMES = 64, 8, 6
SIDES = {"opencl": 64, "cpu": 16}  # of a frame: NumPy is slower, and has no queue to show


class Loop(NamedTuple):
    """One run of the camera loop. Times are by `time.perf_counter`, one for each frame."""

    trace: tl.Trace
    scores: list[float]
    asked: list[float]  # when the camera was asked for the frame
    arrived: list[float]
    read: list[float]  # when the host had the frame's score

    @property
    def frame_seconds(self) -> float:
        """The time from one frame to the next."""
        return float(np.median(np.diff(self.arrived)))

    @property
    def latency_seconds(self) -> float:
        """The time from a frame's arrival to its score."""
        return float(np.median(np.subtract(self.read, self.arrived)))


class Scorer:
    """A stack of convolutions that boils a frame down to one float32. Calling it only queues work.

    >>> scorer = Scorer("cpu")
    >>> scorer(scorer.frame(0)).nbytes
    4
    """

    def __init__(self, device: DeviceLike = "auto", *, side: int | None = None) -> None:
        self.device = tl.get_device(device)
        self._side = side = side or SIDES[self.device.kind]
        random = np.random.default_rng(0)
        shapes = [(CHANNELS, 3, 3, 3), *[(CHANNELS, CHANNELS, 3, 3)] * LAYERS, (1, CHANNELS, 1, 1)]
        weights = (random.normal(0, (2 / np.prod(each[1:])) ** 0.5, each) for each in shapes)
        self._weights = [tl.Tensor(each, dtype="float32", device=device) for each in weights]
        # Layers write to these two in turn, so that a run allocates next to nothing.
        shape = (1, CHANNELS, side, side)
        self._sides = [tl.Tensor.empty(shape, layout="NC4HW4", device=device) for _ in range(2)]
        self(self.frame(0)).numpy()  # compiles the kernels

    def frame(self, number: int) -> Array:
        """Seeded noise in place of a camera's picture, brighter from one frame to the next."""
        noise = np.random.default_rng(number).random((1, 3, self._side, self._side), np.float32)
        return noise * (1 + number)

    def __call__(self, frame: Array, name: str = "score") -> tl.Tensor:
        x = tl.Tensor(frame, layout="NC4HW4", device=self.device, name="frame")
        for number, weight in enumerate(self._weights[:-1]):
            x = tl.ops.conv2d(x, weight, padding=1, clamp=(0, None), out=self._sides[number % 2])
        score = tl.Tensor.empty((1, 1, 1, 1), device=self.device, name=name)
        return tl.ops.conv2d(tl.ops.global_average_pool(x), self._weights[-1], out=score)

    def camera_loop(self, *, depth: int, camera_seconds: float) -> Loop:
        """Score a few frames, reading each result only once `depth` more have been launched."""
        frames = [self.frame(number) for number in range(FRAMES)]
        loop, in_flight = Loop(tl.Trace(), [], [], [], []), deque[tl.Tensor]()

        def read_down_to(count: int) -> None:
            while len(in_flight) > count:
                loop.scores.append(in_flight.popleft().numpy().item())
                loop.read.append(time.perf_counter())

        with loop.trace:
            for number, frame in enumerate(frames):
                loop.asked.append(time.perf_counter())
                time.sleep(camera_seconds)
                loop.arrived.append(time.perf_counter())
                in_flight.append(self(frame, f"score {number}"))
                in_flight[-1].prefetch()
                read_down_to(depth)
            read_down_to(0)
        return loop
