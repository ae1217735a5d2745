"""How many values a dump holds, told without loading it, so that a huge one is refused at once."""

import gzip
import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tensorlab.core.layouts.dtypes import numpy_dtype
from tensorlab.errors import InvalidValueError
from tensorlab.io.dumps import dump_format, read_dump, read_npy_header
from tensorlab.io.files import MAX_BINARY_BYTES, MAX_TEXT_BYTES, FilePath, find_file, reading

MAX_ELEMENTS = 2**26


def check_elements(count: int, what: object) -> None:
    if count > MAX_ELEMENTS:
        raise InvalidValueError(
            f"{what} has {count:,} elements, and the limit is {MAX_ELEMENTS:,}. "
            "Try a smaller batch or input."
        )


def read_within_limit(
    path: FilePath, dtype: DTypeLike | None = None, name: str | None = None
) -> NDArray[Any]:
    file = find_file(path)
    check_elements(count_elements(file, dtype, name), file)
    return read_dump(file, dtype=dtype, name=name)


def count_elements(file: Path, dtype: DTypeLike | None = None, name: str | None = None) -> int:
    """By its header or its length. It is 0 for a bad file, of which `read_dump` has more to say."""
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    with suppress(InvalidValueError), reading(file, "a dump"), opener(file, "rb") as stream:
        return max(_counts(cast(IO[bytes], stream), file, dtype, name), default=0)
    return 0


def _counts(
    stream: IO[bytes], file: Path, dtype: DTypeLike | None, name: str | None
) -> Iterator[int]:
    """Of the named array, or the first. Seeking in a gzip file unpacks it, but keeps nothing."""
    match dump_format(file):
        case "raw":
            nbytes = stream.seek(MAX_BINARY_BYTES) if file.suffix.lower() == ".gz" else 0
            yield (nbytes or file.stat().st_size) // numpy_dtype(dtype or "float32").itemsize
        case "npy":
            yield math.prod(read_npy_header(stream)[0])
        case "npz":
            archive = zipfile.ZipFile(stream)
            for each in [x for x in archive.namelist() if name in (None, x.removesuffix(".npy"))][
                :1
            ]:
                with archive.open(each) as member:
                    yield math.prod(read_npy_header(member)[0])
        case "safetensors":
            header = stream.read(min(int.from_bytes(stream.read(8), "little"), 2**24))
            entry = rb'"%s"\s*:\s*\{[^}]*?' % re.escape(name.encode()) if name else b""
            for extents in re.findall(entry + rb'"shape"\s*:\s*\[(.*?)\]', header, re.DOTALL)[:1]:
                yield math.prod(map(int, re.findall(rb"\d+", extents)))
        case "onnx":  # The extents come first, each as the byte 8 and then seven bits to a byte.
            start = re.match(rb"(?:\x08[\x80-\xff]*[\0-\x7f])*", stream.read(256))
            extents = re.findall(rb"\x08([\x80-\xff]*[\0-\x7f])", start[0] if start else b"")
            yield math.prod(sum((b & 127) << 7 * n for n, b in enumerate(each)) for each in extents)
        case "text" if file.suffix.lower() == ".gz" or file.stat().st_size > 2 * MAX_ELEMENTS:
            yield sum(_words(stream.read(2**22)) for _ in range(MAX_TEXT_BYTES >> 22))


def _words(text: bytes) -> int:
    is_word = np.frombuffer(text.translate(bytes.maketrans(b",;[]", b"    ")), np.uint8) > ord(" ")
    return int(np.count_nonzero(is_word[:-1] > is_word[1:]))
