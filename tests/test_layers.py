import ast
import subprocess
import sys

from adaloc.folders import PACKAGE

# Each part may import from the ones before it. Top-level modules come first, apart from the command line.
ORDER = [
    "",
    "methods",
    "readers",
    "sources",
    "localizer",
    "experiments",
    "plots",
    "running",
    "cli",
    "__main__",
]


def layer(module):
    part = module.split(".")[1]
    return ORDER.index(part if part in ORDER else "")


def test_imports_run_one_way():
    backwards = []
    for path in PACKAGE.rglob("*.py"):
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "adaloc":
                backwards += [
                    (module, node.module)
                    for name in node.names
                    if layer(f"{node.module}.{name.name}") > layer(module)
                ]
    assert not backwards


def test_no_public_name_loads_tensorflow_and_the_command_line_loads_no_numpy():
    program = """
import sys, adaloc, adaloc.cli
assert "numpy" not in sys.modules
[getattr(adaloc, name) for name in adaloc.__all__]
assert "tensorflow" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
