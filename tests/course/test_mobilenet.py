"""The lessons' MobileNet v2 has the published figures, and weights that make a live network."""

import numpy as np
import pytest

from tensorlab.course.mobilenet import mobilenet_v2
from tensorlab.models.model import node_outputs
from tensorlab.planning.strategies import plan_memory

MIB = 2**20


def test_counted_as_tensorflow_lite_counts():
    lifetimes = mobilenet_v2().lifetimes(fuse_activations=True, include_io=False)
    assert len(lifetimes) == 65
    assert round(sum(item.nbytes for item in lifetimes) / MIB, 3) == 26.313
    assert round(plan_memory(lifetimes).nbytes / MIB, 3) == 5.742
    assert round(plan_memory(lifetimes).shared_bound / MIB, 3) == 6.604


def test_the_seed_and_the_image_both_decide_the_answer():
    def logits(seed, brightness):
        model = mobilenet_v2(size=32, seed=seed)
        feeds = {"image": model.samples["image"] * brightness}
        return next(out["logits"] for _, out in node_outputs(model, feeds) if "logits" in out)

    first = logits(0, 1)
    assert np.array_equal(first, logits(0, 1))
    assert np.abs(first - logits(1, 1)).max() > 0.1
    assert np.abs(first - logits(0, -1)).max() > 0.1


def test_a_size_must_be_positive():
    with pytest.raises(ValueError, match="size"):
        mobilenet_v2(size=0)
