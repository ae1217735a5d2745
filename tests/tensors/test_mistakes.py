"""A caller's mistake is a TensorLabError, and also the built-in error that Python would raise."""

import pytest

import tensorlab as tl


@pytest.mark.parametrize(
    ("mistake", "built_in"),
    [
        (lambda: tl.Tensor([[[1], [2, 3]]], shape=(2, 2)), ValueError),
        (lambda: tl.Tensor([[1, 2], [[3], 4]], shape=(2, 2)), ValueError),
        (lambda: tl.TextureMapping((2, 3), max_side=None), TypeError),
        (lambda: tl.TextureMapping((2, 3), "exact", max_side=4096.0), TypeError),
    ],
)
def test_both_classes(mistake, built_in):
    with pytest.raises(built_in) as caught:
        mistake()
    assert isinstance(caught.value, tl.TensorLabError)
