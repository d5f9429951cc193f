"""The teaching notebooks' form. `pytest --nbval` runs them, with the checks of notebooks/conftest.py."""

import ast
import re
import symtable

import nbformat
import pytest

from adaloc.running.notebooks import find

PAPERS = ["00", "01", "02", "03", "04"]


def code_cells(number):
    return [cell.source for cell in nbformat.read(find(number), 4).cells if cell.cell_type == "code"]


@pytest.mark.parametrize("number", PAPERS)
def test_no_cell_rebinds_a_name_that_another_reads(number):
    """Otherwise a cell that is run again, out of order, would meet other data."""

    def reads(table):
        own = {
            symbol.get_name()
            for symbol in table.get_symbols()
            if symbol.is_global() and symbol.is_referenced()
        }
        return own.union(*map(reads, table.get_children()))

    tables = [symtable.symtable(source, "cell", "exec") for source in code_cells(number)]
    binds = [
        {symbol.get_name() for symbol in table.get_symbols() if symbol.is_assigned()} for table in tables
    ]
    for table, bound in zip(tables, binds, strict=True):
        assert not [name for name in reads(table) - bound if sum(name in each for each in binds) > 1]


@pytest.mark.parametrize("number", PAPERS)
def test_imports_go_no_deeper_than_the_experiments_and_what_is_used_is_documented(number):
    source = "\n".join(code_cells(number))
    modules = {node.module for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)}
    assert {module for module in modules if module.startswith("adaloc")} <= {"adaloc", "adaloc.experiments"}
    experiments = set(re.findall(r"from adaloc.experiments import (.+)", source))
    assert experiments <= {"klus" if number == "04" else "laska"}
    manual = (find(number).parents[1] / "docs/extending.md").read_text("utf-8")
    used = set(re.findall(r"\b(?:laska|klus|plots|out|here)\.(\w+)", source))
    assert not [name for name in used if not re.search(rf"[`.]{name}\b", manual)]


def test_the_map_of_the_papers_names_functions_that_exist():
    docs = find("00").parents[1] / "docs"
    the_map = (docs / "extending.md").read_text("utf-8").split("## Layers")[0]
    rows = re.findall(r"\[`(?:\w+\.)?(\w+)`\]\((.+?)\)", the_map)
    assert len(rows) > 20
    for name, path in rows:
        assert re.search(rf"def {name}\(|^{name}[ :]", (docs / path).read_text("utf-8"), re.M), name
