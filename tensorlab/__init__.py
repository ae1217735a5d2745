"""The memory system of an inference engine, with the lid off."""

from tensorlab.errors import BudgetError, DisposedError, OutOfMemoryError, TensorLabError
from tensorlab.layouts.dtypes import bfloat16, narrow
from tensorlab.layouts.layout import NC4HW4, NCHW, NHWC, Layout
from tensorlab.layouts.shape import Shape
from tensorlab.tracing.trace import Trace
