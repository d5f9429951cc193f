"""Run the committed notebooks again and store their outputs, which nbval compares with: `make notebooks`."""

import os
import shutil
import sys
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from adaloc.running.notebooks import NOTEBOOKS, Kernel, find

if __name__ == "__main__":
    os.environ["ADALOC_CACHE"] = "off"  # as under nbval
    for notebook in [find(name).resolve() for name in sys.argv[1:]] or sorted(NOTEBOOKS.glob("*.ipynb")):
        with TemporaryDirectory() as folder, chdir(folder), closing(Kernel()) as kernel:
            print(notebook.name)
            kernel.execute(notebook, Path(notebook.name), {})
            shutil.copyfile(notebook.name, notebook)
