"""The small ONNX models of the lessons, written in ONNX's own text."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorlab.core.layouts.shape import Array
from tensorlab.models.model import Model, load_model

ROW = 256  # float32 values in a row of `branches`, so that a row is 1 KiB
_LAYER = """
    q{n} = Einsum<equation = "btw,whs->bhts">(x{n}, wq{n})
    k{n} = Einsum<equation = "btw,whs->bhts">(x{n}, wk{n})
    v{n} = Einsum<equation = "btw,whs->bhts">(x{n}, wv{n})
    present_keys{n} = Concat<axis = 2>(past_keys{n}, k{n})
    present_values{n} = Concat<axis = 2>(past_values{n}, v{n})
    scores{n} = Einsum<equation = "bhts,bhps->bhtp">(q{n}, present_keys{n})
    attention{n} = Softmax(scores{n})
    mixed{n} = MatMul(attention{n}, present_values{n})
    x{following} = Einsum<equation = "bhts,whs->btw">(mixed{n}, wo{n})"""


def parse(graph: str, weights: Mapping[str, Array]) -> Any:
    """An `onnx.ModelProto` of this graph and these weights."""
    import onnx  # slow to load, and most lessons do without it

    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    return model


def branches(**sizes: tuple[int, int]) -> Model:
    """A model in which each branch widens `x` (1 KiB) and narrows it again, and `y` joins them.

    Each keyword names a branch, and gives its two sizes in KiB. `y` adds the branches if their
    results have one size, and otherwise stacks them.

    >>> [(each.name, each.nbytes // 1024) for each in branches(a=(8, 1), b=(4, 1)).lifetimes()]
    [('x', 1), ('a_wide', 8), ('a', 1), ('b_wide', 4), ('b', 1), ('y', 1)]
    """
    branch = "{0}_wide = MatMul(widen_{0}, x)  {0} = MatMul(narrow_{0}, {0}_wide)"
    join = "Sum" if len({narrow for _, narrow in sizes.values()}) == 1 else "Concat<axis=0>"
    graph = f"""branches (float[1, {ROW}] x) => (float[?, {ROW}] y)
        {{ {" ".join(map(branch.format, sizes))} y = {join}({", ".join(sizes)}) }}"""
    return load_model(parse(graph, branch_weights(sizes)))


def branch_weights(sizes: Mapping[str, tuple[int, int]]) -> dict[str, Array]:
    """Weights that give every tensor a value of its own, so that an overwrite is plain to see."""
    weights = {}
    for number, (name, (wide, narrow)) in enumerate(sizes.items()):
        weights[f"widen_{name}"] = np.full((wide, 1), 2 + number, np.float32)
        weights[f"narrow_{name}"] = np.ones((narrow, wide), np.float32)
    return weights


@functools.cache
def edge_net() -> Model:
    """A 1x1 convolution, a 3x3 one, Relu and a skip connection, for an `image` of any size."""
    graph = """edge_net (float[N, 3, H, W] image) => (float[N, 8, H, W] features) {
        colours = Conv(image, mix)
        edges = Conv<pads=[1, 1, 1, 1]>(colours, window)
        active = Relu(edges)
        features = Add(active, colours) }"""
    random = np.random.default_rng(0)
    window = random.standard_normal((8, 8, 3, 3), np.float32) / 4
    weights = {
        "mix": random.standard_normal((8, 3, 1, 1), np.float32),
        "window": window - window.mean(axis=(2, 3), keepdims=True),  # responds to edges alone
    }
    return load_model(parse(graph, weights), inputs={"image": (1, 3, 32, 32)})


def decoder_onnx(layers: int = 4, heads: int = 4, head_size: int = 32) -> Any:
    """The attention of a language model, with random weights. Its extents: batch, new, past."""
    width, choose = heads * head_size, np.random.default_rng(0)
    caches = [f"{kind}{n}" for n in range(layers) for kind in ("keys", "values")]
    inputs = "".join(f", float[batch, {heads}, past, {head_size}] past_{x}" for x in caches)
    outputs = "".join(f", float[] present_{x}" for x in caches)
    body = "".join(_LAYER.format(n=n, following=n + 1) for n in range(layers))
    ends = f"(float[batch, new, {width}] x0{inputs}) => (float[] x{layers}{outputs})"
    names, shape = [f"w{x}{n}" for n in range(layers) for x in "qkvo"], (width, heads, head_size)
    weights = {name: choose.standard_normal(shape, np.float32) / width**0.5 for name in names}
    return parse(f"decoder {ends} {{ {body} }}", weights)


def chain(*mib: float) -> Model:
    """A network whose layers each make a tensor of so many MiB from the one before.

    >>> [each.nbytes for each in chain(2, 0.5).lifetimes()]
    [4, 2097152, 524288, 4]
    """
    counts = [1, *(round(each * 2**18) for each in mib), 1]
    names = ["x", *(f"layer{n}" for n in range(1, len(mib) + 1)), "y"]
    body = " ".join(f"{names[n + 1]} = Pad({names[n]}, pads{n})" for n in range(len(mib) + 1))
    pads = {f"pads{n}": np.array([0, more], np.int64) for n, more in enumerate(np.diff(counts))}
    return load_model(parse(f"chain (float[1] x) => (float[1] y) {{ {body} }}", pads))
