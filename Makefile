PYTHON ?= python3
BIN := .venv/bin
ALL := .venv/installed-all

.PHONY: run test paper notebooks install lab lint bench lock

run: .venv/installed
	$(BIN)/adaloc run $(ARGS)

test: $(ALL)
	$(BIN)/pytest -n auto --dist loadscope --nbval --nbval-current-env --doctest-modules notebooks tests lib $(ARGS)

paper: $(ALL)
	$(BIN)/adaloc paper $(ARGS)
	$(BIN)/python docs/tables.py

notebooks: $(ALL)
	$(BIN)/python tests/refresh_notebooks.py $(ARGS)

install: $(ALL)

lab: .venv/installed
	$(BIN)/jupyter lab --notebook-dir notebooks $(ARGS)

lint: $(ALL)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(ALL)
	for name in $(or $(ARGS),neighbours segmentation training readers localizer commands); do $(BIN)/python tests/benchmarks/$$name.py || exit; done

lock: $(BIN)/uv
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --extra all --no-header --no-annotate pyproject.toml -o requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q uv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python -c requirements.lock -e .
	touch $@

$(ALL): .venv/installed
	$(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python -c requirements.lock -e ".[all]"
	touch $@
