"""Algorithm 1 of Laska et al. with no code from the library: the cells of notebook 01 that write it out."""

from pathlib import Path

import nbformat

_NOTEBOOK = nbformat.read(Path(__file__).parents[1] / "notebooks" / "01_segmentation.ipynb", as_version=4)
_names = {}
for cell in _NOTEBOOK.cells:
    if "transcription" in cell.metadata.get("tags", []):
        exec(cell.source, _names)
plain_ldce = _names["plain_ldce"]
