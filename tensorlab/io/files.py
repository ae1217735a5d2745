"""The one way in which a user's file is found, read and saved."""

import gzip
import math
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tensorlab.errors import (
    InvalidTypeError,
    InvalidValueError,
    MissingFileError,
    TensorLabError,
)

FilePath = str | os.PathLike[str]

MAX_BINARY_BYTES = 2**30
MAX_TEXT_BYTES = 2**28
NO_LIMIT = math.inf

_LFS_POINTER = b"version https://git-lfs"
# Suffixes that promise a format. Any other, such as .txt or .v2, promises none.
FORMAT_SUFFIXES = {
    *(".csv", ".tsv", ".json", ".jsonl", ".yaml", ".yml", ".toml", ".xml", ".md", ".ipynb"),
    *(".xlsx", ".xls", ".ods", ".parquet", ".feather", ".h5", ".hdf5", ".db", ".sqlite"),
    *(".npy", ".npz", ".pkl", ".pickle", ".pt", ".pth", ".safetensors", ".mat"),
    *(".pb", ".onnx", ".tflite", ".mnn", ".pftrace", ".perfetto-trace", ".py"),
    *(".html", ".htm", ".pdf", ".svg", ".png", ".jpg", ".jpeg", ".gif", ".webp"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip", ".tar"),
}


class NotAFileError(MissingFileError, InvalidValueError):
    """There is no file at a path, because something else is there."""


def as_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InvalidTypeError(f"Expected a path, but found {type(path).__name__}.")
    return Path(os.path.expanduser(path))


def find_path(path: FilePath) -> Path:
    """The path of a file or a folder that exists."""
    found = as_path(path)
    if not os.path.exists(found):
        raise MissingFileError(
            f"Cannot find {found}: there is no such file or folder. "
            f"Relative paths start at {Path.cwd()}."
        )
    return found


def find_file(path: FilePath, limit: float = MAX_BINARY_BYTES) -> Path:
    """The path of an ordinary file that can be read, and that has at most `limit` bytes."""
    found = find_path(path)
    if not found.is_file():
        raise NotAFileError(f"{found} is not a file, but a folder, a pipe or a device.")
    check_size(found.stat().st_size, limit, str(found))
    if read_part(found, count=len(_LFS_POINTER)) == _LFS_POINTER:
        raise InvalidValueError(
            f"{found} is a Git LFS pointer, not the data it stands for. Run `git lfs pull`, or "
            "download the raw file."
        )
    return found


def check_size(nbytes: int, limit: float, what: str) -> None:
    """Refuse something before any memory is taken for it."""
    if nbytes > limit:
        raise InvalidValueError(
            f"{what} is past the limit of {limit // 2**20:,} MiB. Try a smaller part of the data."
        )


@contextmanager
def reading(source: object, kind: str, advice: str = "") -> Iterator[None]:
    """Make a parser's complaint an error of ours. Libraries share no class for a bad file."""
    try:
        yield
    except (TensorLabError, MemoryError):
        raise
    except Exception as error:
        message = f"Cannot read {source} as {kind}: {str(error).removesuffix('.')}. {advice}"
        raise InvalidValueError(message.strip()) from error


def read_part(file: Path, *, start: int = 0, count: int | None = None) -> bytes:
    """Up to `count` bytes of a file that `find_file` gave; by default all of them."""
    try:
        with file.open("rb") as stream:
            stream.seek(start)
            return stream.read(None if count is None else min(count, file.stat().st_size))
    except OSError as error:
        raise InvalidValueError(f"Cannot read {file}: {error.strerror}.") from error


def read_bytes(path: FilePath, limit: int) -> bytes:
    """The content of a file, decompressed if its name ends in `.gz`."""
    found = find_file(path, limit)
    if found.suffix.lower() != ".gz":
        return read_part(found)
    advice = "It is cut short, damaged or not a gzip file."
    with reading(found, "gzip", advice), gzip.open(found) as stream:
        # The size that a gzip file declares can be false. Seeking counts and keeps nothing.
        check_size(stream.seek(limit + 1), limit, f"Decompressed, {found}")
        stream.seek(0)
        return stream.read()


def as_text(content: bytes, file: Path) -> str:
    """The text in the content of a file."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidValueError(
            f"{file}, line {line}: this is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, "
            '"CSV UTF-8") or, if it is a raw dump, give it the suffix .bin.'
        ) from None


def save_text(path: FilePath, text: str, *, suffix: str) -> None:
    """Save text whose format goes by `suffix`. If that fails, the file stays as it was."""
    file = as_path(path)
    if file.suffix.lower() in FORMAT_SUFFIXES - {suffix}:
        raise InvalidValueError(
            f"Cannot save {file}: this is written as {suffix[1:].upper()}, and the name promises "
            f"{file.suffix[1:].upper()}. Call it {file.stem.removesuffix(suffix)}{suffix}."
        )
    save_bytes(file, text)


def save_bytes(path: FilePath, content: bytes | str) -> None:
    """Save bytes, or text as UTF-8. If that fails, the file stays as it was."""
    file = as_path(path)
    try:
        _replace(file, content.encode() if isinstance(content, str) else content)
    except FileNotFoundError:
        raise MissingFileError(f"Cannot save {file}: make its folder, {file.parent}.") from None
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", error)
        raise InvalidValueError(f"Cannot save {file}: {reason}.") from None


def _replace(file: Path, content: bytes) -> None:
    """Write a draft beside the file, and rename it only once it is whole."""
    if file.exists() and not (file.is_file() and os.access(file, os.W_OK)):
        file.write_bytes(content)  # a pipe takes the bytes; a folder or a read-only file refuses
        return
    file = file.resolve()  # so that a link stays a link
    draft = file.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        draft.write_bytes(content)
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def content_suffix(path: Path) -> str:
    """The suffix that tells what a file holds: `.json` for `Set.JSON.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
