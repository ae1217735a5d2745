"""`tensorlab diagnose`: how does a dump, or a folder of them, differ from its reference?"""

import argparse
import json
from pathlib import Path
from typing import Any

import tensorlab as tl
from tensorlab.errors import InvalidValueError
from tensorlab.io.files import content_suffix
from tensorlab.io.sizes import read_within_limit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dump", metavar="DUMP_OR_FOLDER", type=Path, help="one dump, or one for each layer")
    add("reference", metavar="REFERENCE", type=Path, help="a file; for a folder, a model or folder")
    add("--name", help="which array to take from a .npz, .safetensors or .json file")
    add("--dtype", help="the type of the elements in raw files, such as float16")
    add("--json", action="store_true", help="print the result as JSON")
    add("--html", metavar="FILE", help="save a page that needs no kernel and no network")


def run(options: argparse.Namespace) -> int:
    is_folder = options.dump.is_dir()
    if options.dump.is_file() and options.reference.suffix.lower() in (".onnx", ".tflite"):
        raise InvalidValueError("With a model as the reference, give the folder of the dumps.")
    if options.name and is_folder:
        raise InvalidValueError("--name is for one dump. In a folder, keep one array in a file.")
    diagnose = tl.diagnose_layers if is_folder else tl.diagnose_layout
    dump, reference = (_chosen(each, options.name) for each in (options.dump, options.reference))
    found = diagnose(dump, reference, dtype=options.dtype)
    if options.html:
        tl.show(found).save(options.html)
    print(json.dumps(found.as_dict(), indent=2) if options.json else found)
    return 0 if found.ok else 1


def _chosen(path: Path, name: str | None) -> Any:
    has_names = content_suffix(path) in (".npz", ".safetensors", ".json")
    return read_within_limit(path, name=name) if name and has_names else path
