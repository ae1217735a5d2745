"""Operations on tensors, in any layout, on the device that their operands are on."""

from tensorlab.ops.convolution import conv2d
from tensorlab.ops.elementwise import add, batch_norm, clip, multiply, relu, sigmoid

__all__ = ["add", "batch_norm", "clip", "conv2d", "multiply", "relu", "sigmoid"]
