"""Run the committed notebooks again and store their outputs, which nbval compares with: `make notebooks`."""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from adaloc.running.notebooks import NOTEBOOKS, execute, find

if __name__ == "__main__":
    for notebook in map(find, sys.argv[1:]) if sys.argv[1:] else sorted(NOTEBOOKS.glob("*.ipynb")):
        with TemporaryDirectory() as folder:
            os.chdir(folder)
            print(notebook.name)
            execute(notebook, Path(notebook.name), {})
            shutil.copyfile(notebook.name, notebook)
            os.chdir(NOTEBOOKS)
