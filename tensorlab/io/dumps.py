"""Reading a dump: the values that came off a device, in whatever file they were saved."""

import codecs
import json
import math
import re
import zipfile
from collections.abc import Collection
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tensorlab.core.layouts.dtypes import numpy_dtype
from tensorlab.errors import InvalidValueError, MissingExtraError, warn
from tensorlab.io.files import (
    FORMAT_SUFFIXES,
    MAX_BINARY_BYTES,
    MAX_TEXT_BYTES,
    FilePath,
    as_text,
    check_size,
    content_suffix,
    find_file,
    read_bytes,
    read_part,
    reading,
)
from tensorlab.io.text import parse_numbers

_FORMATS = {".npy": "npy", ".npz": "npz", ".pb": "onnx", ".bin": "raw", ".raw": "raw"}
_FORMATS |= dict.fromkeys([".txt", ".csv", ".tsv", ".log", ".json"], "text")
_FORMATS[".safetensors"] = "safetensors"
_SAFETENSORS_TYPES = {f"{k}{n}": f"{k.lower()}{n // 8}" for k in "FIU" for n in (8, 16, 32, 64)}
_SAFETENSORS_TYPES |= {"BOOL": "bool", "BF16": "bfloat16"}
_SAFETENSORS_TYPES |= {"F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"}
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")


def read_dump(
    path: FilePath,
    *,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    decimal: str | None = None,
) -> NDArray[Any]:
    """The array in a `.npy`, `.npz`, `.safetensors`, ONNX `.pb`, raw binary or text file.

    `dtype` is for files that do not record one: raw binary is float32 and text float64 unless
    told. `name` picks one array where a file holds several. `decimal` says whether `1,5` in a text
    is one number (`","`) or two (`"."`). Nothing is ever unpickled.

    >>> path = getfixture("tmp_path") / "output.bin"
    >>> np.array([1, 2, 3], dtype="float16").tofile(path)
    >>> read_dump(path, dtype="float16")
    array([1., 2., 3.], dtype=float16)
    """
    if decimal not in (None, ".", ","):
        raise InvalidValueError(f"decimal must be '.' or ',', but is {decimal!r}.")
    file = find_file(path)
    element = None if dtype is None else _element_type(dtype)
    match dump_format(file):
        case "onnx":
            return read_onnx_tensor(file)[1]
        case "text":
            return _read_text(file, element, decimal, name)
        case "safetensors":
            return _read_safetensors(file, name)
        case "raw":
            return _read_raw(file, element or np.dtype("float32"))
        case kind:
            return _read_numpy(file, kind, name, element)


def dump_format(file: Path) -> str:
    """One of npy, npz, safetensors, onnx, text and raw: by its content, and by its suffix."""
    suffix = content_suffix(file)
    if suffix in _PICKLES:
        raise InvalidValueError(
            f"{file} is a pickle, which could run code and is never read. "
            "Save the values with numpy.save(path, array)."
        )
    start = read_part(file, count=4096)
    if start.startswith(np.lib.format.MAGIC_PREFIX):
        return "npy"
    if start[4:10] == b'\0\0\0\0{"':  # the length of a header, and its JSON
        return "safetensors"
    if re.fullmatch(rb"[^\0]{0,80}[-+.,e\d\s]{16,}", start) and re.search(rb"\d\.\d+,?\s", start):
        return "text"  # even in a file called .bin, and under a title in any encoding
    kind = _FORMATS.get(suffix, "text" if _is_text(start) else "raw")
    if kind == "raw" and suffix in FORMAT_SUFFIXES:
        raise InvalidValueError(
            f"{file} is a {suffix} file, which is not read. Save the values with numpy.save."
        )
    return kind


def _is_text(start: bytes) -> bool:
    """In any encoding, so that what is not UTF-8 is refused and not read as floats."""
    if start.startswith(codecs.BOM_UTF16_LE):
        start = start.replace(b"\0", b"")
    text = start.decode(errors="replace").replace("\x1b[", "")  # A log may have colours.
    is_readable = "".join(text.split()).lstrip("\ufeff").isprintable()
    return is_readable and text.count("\ufffd") < len(text) / 8 and bool(re.search(r"\d", text))


def _element_type(dtype: DTypeLike) -> np.dtype[Any]:
    try:
        element = numpy_dtype(dtype)
    except (TypeError, ValueError):
        element = None
    if element is None or not is_numeric(element):
        raise InvalidValueError(f"Cannot read a dump as {dtype!r}. Try 'float32' or 'uint8'.")
    return element


def is_numeric(dtype: np.dtype[Any]) -> bool:
    """Whether a dtype holds real numbers; NumPy files bfloat16 and float8 under no such kind."""
    return dtype.kind in "biuf" or dtype.name.startswith(("bfloat", "float8"))


def _read_raw(file: Path, dtype: np.dtype[Any]) -> NDArray[Any]:
    content = read_bytes(file, MAX_BINARY_BYTES)
    if not content or len(content) % dtype.itemsize:
        raise InvalidValueError(
            f"Cannot read {file} as {dtype}, {dtype.itemsize} bytes each: it has "
            f"{len(content):,} bytes. It is cut short, or needs another dtype=."
        )
    return np.frombuffer(content, dtype).astype(dtype.newbyteorder("="))


def _read_text(
    file: Path, dtype: np.dtype[Any] | None, decimal: str | None, name: str | None
) -> NDArray[Any]:
    integers = dtype is not None and dtype.kind in "biu"
    text = as_text(read_bytes(file, MAX_TEXT_BYTES), file)
    with reading(file, "numbers"):
        if re.match(r'\s*\[\s*\{\s*"(name|dimensions|values)"', text):
            values = _from_trtexec(text, file, name)
        else:
            values = parse_numbers(text, integers=integers, decimal=decimal)
    with reading(file, str(dtype or "numbers"), "Leave dtype= out."), np.errstate(invalid="ignore"):
        converted = values.astype(dtype or np.float64)
        if integers and not np.array_equal(converted, values):
            raise ValueError("some numbers have a fraction or are out of range")
    return converted


def _from_trtexec(text: str, file: Path, name: str | None) -> NDArray[Any]:
    """What `--exportOutput` writes. It is JSON, but for C's way of spelling NaN and infinity."""
    text = re.sub(r"(?<=[\s,[])-?nan\b", "NaN", re.sub(r"(?<=[\s,[-])inf\b", "Infinity", text))
    outputs = {output["name"]: output for output in json.loads(text)}
    output = outputs[_pick(outputs, file, name)]
    extents = [int(extent) for extent in re.findall(r"\d+", str(output["dimensions"]))]
    return np.array(output["values"]).reshape(extents)


def _read_safetensors(file: Path, name: str | None) -> NDArray[Any]:
    import safetensors

    content = read_bytes(file, MAX_BINARY_BYTES)
    with reading(file, "safetensors", "It is cut short, damaged or of another format."):
        # The library's own way to NumPy knows no bfloat16 or float8.
        tensors = dict(safetensors.deserialize(content))  # type: ignore[no-untyped-call]
        tensor = tensors[_pick(sorted(tensors), file, name)]
        dtype = numpy_dtype(_SAFETENSORS_TYPES[tensor["dtype"]])
        return np.frombuffer(tensor["data"], dtype).reshape(tensor["shape"])


def _read_numpy(
    file: Path, kind: str, name: str | None, dtype: np.dtype[Any] | None
) -> NDArray[Any]:
    content = read_bytes(file, MAX_BINARY_BYTES)
    advice = "It is cut short, damaged or of another format; raw binary takes the suffix .bin."
    with reading(file, "a NumPy file", advice):
        if kind == "npy":
            return _read_array(BytesIO(content), file, dtype)
        archive = zipfile.ZipFile(BytesIO(content))
        members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
        member = members[_pick(members, file, name)]
        check_size(member.file_size, MAX_BINARY_BYTES, f"Decompressed, {file}")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # The other methods are unpacked with no bound on their size.
            raise ValueError("it is compressed in a way that numpy.savez never uses")
        with archive.open(member) as stream:
            return _read_array(stream, file, dtype)


def _pick(names: Collection[str], file: Path, name: str | None) -> str:
    if name is None and len(names) == 1:
        return next(iter(names))
    if name is None or name not in names:
        raise InvalidValueError(
            f"{file} holds {len(names)} arrays: {', '.join(list(names)[:20])}. "
            "Choose one of them with read_dump(path, name=...), or with --name in the command. "
            "A folder of layers needs one array in each file."
        )
    return name


def read_npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    npy = np.lib.format
    is_first_version = npy.read_magic(stream) == (1, 0)
    return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(stream)


def _read_array(stream: IO[bytes], file: Path, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    """Look at the header first: NumPy would allocate whatever it claims."""
    shape, _, stored = read_npy_header(stream)
    if stored.hasobject:
        raise InvalidValueError(
            f"{file} holds pickled objects, which could run code and are never read. "
            "Save a plain array with numpy.save(path, array)."
        )
    check_size(math.prod(shape) * stored.itemsize, MAX_BINARY_BYTES, f"The array in {file}")
    stream.seek(0)
    array: NDArray[Any] = np.lib.format.read_array(stream, allow_pickle=False)
    if stream.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX:
        warn(f"{file} holds several arrays, one after another. Only the first is read.")
    if stored.kind != "V":
        return array.astype(stored.newbyteorder("="), copy=False)
    if dtype is None or dtype.itemsize != stored.itemsize:
        raise InvalidValueError(
            f"{file} holds {stored.itemsize}-byte elements of no known type, which is how NumPy "
            "saves bfloat16. Name the type, as in dtype='bfloat16'."
        )
    return array.view(dtype)


def read_onnx_tensor(path: Path) -> tuple[str, NDArray[Any]]:
    """The name and the values in a `.pb` file that holds one ONNX `TensorProto`."""
    try:
        import onnx
    except ImportError as error:
        raise MissingExtraError(
            f'Reading {path} needs the onnx package. It comes with the "onnx" extra.'
        ) from error
    content = read_bytes(path, MAX_BINARY_BYTES)
    advice = "Save one with onnx.save_tensor(onnx.numpy_helper.from_array(array), path)."
    with reading(path, "an ONNX tensor", advice):
        proto = onnx.load_tensor_from_string(content)
        if proto.data_location == onnx.TensorProto.EXTERNAL:
            raise ValueError("its values are in another file, which is never opened")
        if min(proto.dims, default=0) < 0:
            raise ValueError(f"its shape is {tuple(proto.dims)}")
        return proto.name, onnx.numpy_helper.to_array(proto)
