"""Execute notebooks in place, and leave them fit to read with no kernel.

Usage: python scripts/refresh_notebooks.py [NOTEBOOK...]    (by default, all under notebooks/)
"""

import base64
import io
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

NOTEBOOKS = Path(__file__).resolve().parents[1] / "notebooks"
KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
LARGE_PNG = 200_000  # letters of base64; only a picture with a photograph in it has so many


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(
        notebook,
        kernel_name=KERNEL["name"],
        timeout=300,
        record_timing=False,
        coalesce_streams=True,
        resources={"metadata": {"path": path.parent}},
    ).execute()
    # A saved widget has no kernel behind it. Without these entries, a viewer shows its PNG.
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            data.pop(WIDGET_VIEW, None)
            if len(data.get("image/png", "")) > LARGE_PNG:
                data["image/png"] = with_palette(data["image/png"])
    nbformat.write(notebook, path)


def with_palette(png: str) -> str:
    """The picture in 256 colours, which keeps a notebook small enough for online viewers."""
    file = io.BytesIO()
    with Image.open(io.BytesIO(base64.b64decode(png))) as picture:
        picture.convert("RGB").quantize().save(file, "png")
    return base64.b64encode(file.getvalue()).decode()


if __name__ == "__main__":
    everything = [path for path in NOTEBOOKS.rglob("*.ipynb") if "checkpoint" not in path.name]
    for path in map(Path, sys.argv[1:] or sorted(everything)):
        print(path.name, flush=True)
        refresh(path)
