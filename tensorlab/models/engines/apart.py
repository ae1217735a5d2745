"""Calling a function in a process of its own, so that its crash is only an error."""

import os
import pickle
import pkgutil
import subprocess
import sys
from pathlib import Path
from typing import Any


def call_apart(function: str, folder: str, /, *arguments: Any, **options: Any) -> Any:
    """The result of "module:function", run in a scratch folder; or else `CalledProcessError`."""
    # onnxruntime reports on its use unless told not to. The other engines do not, as we call them.
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    subprocess.run(
        [sys.executable, "-P", __file__],
        input=pickle.dumps((function, arguments, options)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=folder,
        env=os.environ | {"ORT_DISABLE_TELEMETRY": "1", "PYTHONPATH": path},
        check=True,
    )
    return pickle.loads(Path(folder, "answer").read_bytes())


if __name__ == "__main__":  # The function may print as it pleases, so its answer goes in a file.
    function, arguments, options = pickle.load(sys.stdin.buffer)
    try:
        answer = pkgutil.resolve_name(function)(*arguments, **options)
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
    Path("answer").write_bytes(pickle.dumps(answer))
