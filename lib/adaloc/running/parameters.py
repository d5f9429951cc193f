"""A notebook's parameters. papermill only warns about a misspelt one, and runs on with the default."""

import ast
import sys
from typing import Any

from adaloc.errors import unknown


def assigned(source: str) -> dict[str, Any]:
    """The names that a cell sets, with their values where those are literals."""
    found = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            try:
                found[node.targets[0].id] = ast.literal_eval(node.value)
            except ValueError:
                found[node.targets[0].id] = ast.unparse(node.value)
    return found


def check_injected() -> None:
    """In a notebook, refuse parameters that papermill injected and the cell before does not declare."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cells = shell.user_ns["In"] if shell else []
    if len(cells) > 2 and cells[2].startswith("# Parameters\n"):
        declared = assigned(cells[1])
        for name in assigned(cells[2]).keys() - declared.keys():
            raise unknown("parameter", name, declared)
