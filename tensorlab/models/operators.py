"""Which ONNX nodes have a kernel. `CLAIMS`, at the end, is the whole list.

Every kernel takes float32 tensors that are not empty, and gives one result. A node with another
dtype, an attribute that its claim does not list, or a value that a `require` rules out is computed
on the host.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tensorlab.models.sites import Call, Site, require


class Claim(NamedTuple):
    attributes: str  # those that it understands, with spaces between
    bind: Callable[[Site], Call]


def kernel_for(site: Site) -> Call:
    """The call that computes a node. Raises `Unclaimed` if there is none."""
    node = site.node
    require(node.is_standard and node.op in CLAIMS, node.op)
    require(len(node.writes) == 1, f"the further results of {node.op}")
    claim = CLAIMS[node.op]
    for attribute in site.attributes:
        require(attribute in claim.attributes.split(), f"the attribute {attribute}")
    return claim.bind(site)


def fuse(first: Call, name: str, second: Call) -> Call | None:
    """One convolution that also does `second` to its result `name`, if there is such a kernel."""
    return None


CLAIMS: dict[str, Claim] = {}
