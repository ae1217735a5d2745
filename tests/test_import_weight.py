"""ml_dtypes is slow to import, so it is loaded when one of its types is first named."""

import subprocess
import sys

SCRIPT = """
import sys
import tensorlab as tl
tl.Tensor([1.5], dtype="float16")
print("ml_dtypes" in sys.modules, tl.Tensor([1.5], dtype="bfloat16").dtype == tl.bfloat16)
"""


def test_ml_dtypes_waits_until_it_is_needed():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "False True\n"
