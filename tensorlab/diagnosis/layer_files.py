"""Which file is named after which value. Names lose their slashes and colons on the way to disk."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tensorlab.errors import InvalidValueError
from tensorlab.io.dumps import read_onnx_tensor
from tensorlab.io.files import FilePath, content_suffix, find_path
from tensorlab.io.sizes import MAX_ELEMENTS, count_elements

_DUMP_SUFFIX = re.compile(
    r"\.(npy|npz|pb|bin|raw|dat|txt|csv|tsv|log|json|safetensors)(\.gz)?$", re.IGNORECASE
)
_NO_DUMPS = {".onnx", ".tflite", ".mnn", ".param", ".md", ".py", ".ipynb", ".html", ".png", ".jpg"}


class Folder:
    """`files` maps each possible dump to its name, in the order of the numbers in the names."""

    def __init__(self, path: FilePath) -> None:
        self.path = find_path(path)
        if not self.path.is_dir():
            raise InvalidValueError(
                f"Expected a folder of dumps, and {self.path} is a file. "
                "For a single dump, use diagnose_layout."
            )
        names = {file: file.relative_to(self.path).as_posix() for file in self.path.rglob("*")}
        files = [file for file in names if file.is_file() and "/." not in f"/{names[file]}"]
        files.sort(key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), names[file]))
        self.left_out = [names[file] for file in files if content_suffix(file) in _NO_DUMPS]
        kept = (file for file in files if content_suffix(file) not in _NO_DUMPS)
        self.files = {file: _DUMP_SUFFIX.sub("", names[file]) for file in kept}

    def label(self, file: Path) -> str:
        return file.relative_to(self.path).as_posix()

    def by_name(self, aliases: Mapping[str, str]) -> dict[str, Path]:
        """The file of each value that one is named after, perhaps by an alias such as its node."""
        spelt: dict[tuple[int, str], set[str]] = defaultdict(set)
        for value, alias in aliases.items():
            for rank, name in enumerate([value, alias or value]):
                spelt[rank, name].add(value)
                for spelling in name, name.removesuffix(":0"):
                    spelt[rank + 2, plain(spelling)].add(value)
        claims = defaultdict(list)
        for file in self.files:
            keys = (
                (rank, name if rank < 2 else plain(name))
                for name in self._spellings(file)
                for rank in range(4)
            )
            if len(values := next((spelt[key] for key in keys if key in spelt), set())) == 1:
                claims[min(values)].append(file)
        for value, (file, *rest) in claims.items():
            if rest and self.files[file] == self.files[rest[0]]:
                raise InvalidValueError(f"{file} and {rest[0]} are both dumps of {value!r}.")
        return {value: files[0] for value, files in claims.items() if len(files) == 1}

    def _spellings(self, file: Path) -> Iterator[str]:
        yield self.files[file]
        yield unnumbered(self.files[file])
        if content_suffix(file) == ".pb" and count_elements(file) <= MAX_ELEMENTS:
            yield read_onnx_tensor(file)[0]


def unnumbered(name: str) -> str:
    """Tools number their dumps: 003_conv1."""
    return re.sub(r"^\d+[-_. ]", "", name)


def form_of(name: str) -> str:
    """With # for each number, so that blob9 and blob10 are alike."""
    return re.sub(r"\d+", "#", name)


def are_numbered(names: Sequence[str]) -> bool:
    """Whether the names tell an order.

    >>> are_numbered(["blob9", "blob10"]), are_numbered(["1_conv", "2_relu"]), are_numbered("ab")
    (True, True, False)
    """
    forms = set(map(form_of, names))
    return all(form.startswith("#") or (len(forms) == 1 and "#" in form) for form in forms)


def plain(name: str) -> str:
    """A name as it may come back from a file system.

    >>> plain("/stem/Conv_output_0"), plain("Stem/conv:0")
    ('stem_conv_output_0', 'stem_conv_0')
    """
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")
