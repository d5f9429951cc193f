"""Executing the notebooks with papermill, in the Python that adaloc is installed in."""

import ast
import logging
import sys
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client import AsyncKernelClient, KernelClient, KernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient.exceptions import DeadKernelError
from papermill import PapermillExecutionError, execute_notebook

from adaloc.errors import InputError, unknown
from adaloc.folders import SHIPPED

NOTEBOOKS = SHIPPED / "notebooks"


def find(name: str) -> Path:
    """A notebook by its path, its name, its number, or the words after the number."""
    if name.endswith(".ipynb") and Path(name).is_file():
        return Path(name)
    shipped = {path.stem: path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
    for stem, path in shipped.items():
        if name.removesuffix(".ipynb").zfill(2) in (stem, *stem.split("_", 1)):
            return path
    raise unknown("notebook", name, shipped)


def _assigned(source: str) -> dict[str, Any]:
    """The names that a cell sets, with their values where those are literals."""
    found = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            try:
                found[node.targets[0].id] = ast.literal_eval(node.value)
            except ValueError:
                found[node.targets[0].id] = ast.unparse(node.value)
    return found


def defaults(notebook: Path) -> dict[str, Any]:
    """The notebook's parameters and their default values."""
    cells = nbformat.read(notebook, 4).cells
    return _assigned(
        "\n".join(cell.source for cell in cells if "parameters" in cell.metadata.get("tags", []))
    )


def _tidy(path: Path) -> None:
    """Drop progress bars, run times and live widgets, which mean nothing once the kernel has gone."""
    notebook = nbformat.read(path, 4)
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
        if cell.cell_type == "code":
            cell.outputs = [
                output
                for output in cell.outputs
                if not (output.get("name") == "stderr" and "\r" in output.text)
            ]
            for output in cell.outputs:
                output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
    nbformat.write(notebook, path)


class _Manager(KernelManager):
    """Keeps its clients, as papermill leaves open its connection to a kernel that it did not start."""

    def __init__(self) -> None:
        # Installed kernels are ignored, since one named python3 may belong to another environment.
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        self.client_factory = AsyncKernelClient
        self.clients: list[KernelClient] = []

    def client(self, **options: Any) -> Any:
        self.clients.append(super().client(**options))
        return self.clients[-1]

    def forget_variables(self) -> None:
        client = self.blocking_client()
        client.start_channels(iopub=False, stdin=False, hb=False, control=False)
        client.execute("get_ipython().reset()", silent=True, reply=True)
        client.stop_channels()


class Kernel:
    """Runs one notebook after another in one process, which so imports TensorFlow once for all of them."""

    _manager: _Manager | None = None

    def execute(self, notebook: Path, target: Path, parameters: dict[str, Any]) -> None:
        """Run a notebook with no variables set, and save it with its outputs at `target` even if it fails."""
        if manager := self._manager:
            manager.forget_variables()
        else:
            manager = self._manager = _Manager()
            manager.start_kernel(extra_arguments=["--log-level=CRITICAL", "--HistoryManager.enabled=False"])
        target.parent.mkdir(parents=True, exist_ok=True)
        logging.getLogger("papermill").setLevel(logging.CRITICAL)
        # papermill formats its paths, so braces in a folder's name are doubled.
        source, saved = (str(path).replace("{", "{{").replace("}", "}}") for path in (notebook, target))
        try:
            execute_notebook(
                source,
                saved,
                parameters,
                kernel_name="python3",
                km=manager,
                progress_bar=False,
                request_save_on_cell_execute=False,
                stderr_file=sys.stderr,
            )
        except PapermillExecutionError as error:
            if error.ename in ("InputError", *(kind.__name__ for kind in InputError.__subclasses__())):
                raise InputError(error.evalue) from None
            raise InputError(
                f"{notebook.stem} failed with {error.ename}: {error.evalue}\nThe traceback is in {target}."
            ) from None
        except DeadKernelError:
            raise InputError(f"{notebook.stem} lost its kernel. If memory ran out, try --jobs 1.") from None
        finally:
            while manager.clients:
                manager.clients.pop().stop_channels()
        _tidy(target)

    def close(self) -> None:
        """End the process and its workers. The next notebook starts a new one."""
        manager, self._manager = self._manager, None
        if manager and manager.has_kernel:
            manager.shutdown_kernel(now=True)
