"""What every reader shares: finding a file, the limits on its size, and ONNX's tensor files."""

import gzip
import os
import zlib
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tensorlab.errors import (
    InvalidTypeError,
    InvalidValueError,
    MissingExtraError,
    MissingFileError,
)

FilePath = str | os.PathLike[str]

MAX_BINARY_BYTES = 2**30
MAX_TEXT_BYTES = 2**28


def find_path(path: FilePath) -> Path:
    """The path of a file or a folder that exists."""
    if not isinstance(path, str | os.PathLike):
        raise InvalidTypeError(f"Expected a path, but found {type(path).__name__}.")
    found = Path(os.path.expanduser(path))
    if not os.path.exists(found):
        raise MissingFileError(f"Cannot find {found}. Relative paths start at {Path.cwd()}.")
    return found


def find_file(path: FilePath, limit: int = MAX_BINARY_BYTES) -> Path:
    """The path of an ordinary, readable file of at most `limit` bytes."""
    found = find_path(path)
    if not found.is_file():
        raise InvalidValueError(f"Expected a file, but {found} is a folder, a pipe or a device.")
    if not os.access(found, os.R_OK):
        raise InvalidValueError(f"Cannot read {found}: permission is denied.")
    check_size(found.stat().st_size, limit, str(found))
    return found


def check_size(nbytes: int, limit: int, what: str) -> None:
    """Refuse something before any memory is taken for it."""
    if nbytes > limit:
        raise InvalidValueError(
            f"{what} needs more than the limit of {limit // 2**20:,} MiB. Try a smaller batch."
        )


def read_bytes(path: FilePath, limit: int) -> bytes:
    """The content of a file, decompressed if its name ends in `.gz`."""
    found = find_file(path, limit)
    if found.suffix.lower() != ".gz":
        return found.read_bytes()
    try:
        with gzip.open(found) as stream:
            # The size that a gzip file declares can be false. Seeking counts and keeps nothing.
            check_size(stream.seek(limit + 1), limit, f"Decompressed, {found}")
            stream.seek(0)
            return stream.read()
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidValueError(
            f"Cannot decompress {found}: {error}. It is cut short, damaged or not a gzip file."
        ) from error


def content_suffix(path: Path) -> str:
    """The suffix that tells what a file holds: `.json` for `Set.JSON.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_onnx_tensor(path: Path) -> tuple[str, NDArray[Any]]:
    """The name and the values in a `.pb` file that holds one ONNX `TensorProto`."""
    try:
        import onnx
    except ImportError as error:
        raise MissingExtraError(
            f'Reading {path} needs the onnx package. It comes with the "onnx" extra.'
        ) from error
    content = read_bytes(path, MAX_BINARY_BYTES)
    try:
        proto = onnx.load_tensor_from_string(content)
        if proto.data_location == onnx.TensorProto.EXTERNAL:
            raise ValueError("its values are in another file, which is never opened")
        if min(proto.dims, default=0) < 0:
            raise ValueError(f"its shape is {tuple(proto.dims)}")
        return proto.name, onnx.numpy_helper.to_array(proto)
    except Exception as error:  # protobuf and onnx share no base class for a malformed message.
        raise InvalidValueError(
            f"Cannot read {path} as an ONNX tensor: {error}. "
            "Save one with onnx.save_tensor(onnx.numpy_helper.from_array(array), path)."
        ) from error
