# The pinned TensorFlow needs an h5py that has no wheel for later Pythons.
SUITS := -c 'import sys, ensurepip; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' 2>/dev/null
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11 python; do $$name $(SUITS) && echo $$name && break; done)
BIN := .venv/bin
ALL := .venv/installed-all

.PHONY: run test paper notebooks install lab lint bench lock

run: .venv/installed
	$(BIN)/adaloc run $(ARGS)

# Each core has a worker already, and idle BLAS threads would spin against the others.
test: $(ALL)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --dist loadscope --nbval --nbval-current-env --doctest-modules notebooks tests lib $(ARGS)

paper: $(ALL)
	$(BIN)/adaloc paper $(ARGS)
	$(BIN)/python docs/tables.py

notebooks: $(ALL)
	$(BIN)/python tests/refresh_notebooks.py $(ARGS)

install: $(ALL)

# The top folder is served, so that links to docs/ work.
lab: .venv/installed
	$(BIN)/jupyter lab --notebook-dir . --LabApp.default_url=/lab/tree/notebooks --LabApp.app_settings_dir=notebooks/.lab $(ARGS)

lint: $(ALL)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(ALL)
	for name in $(or $(ARGS),neighbours segmentation training readers localizer commands); do $(BIN)/python tests/benchmarks/$$name.py || exit; done

lock: $(BIN)/uv
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --extra all --no-header --no-annotate pyproject.toml -o requirements.lock

$(BIN)/uv:
	@$(or $(PYTHON),false) $(SUITS) || { echo "adaloc needs Python 3.11 to 3.13, with its venv module. Install one, or name it: make PYTHON=/path/to/python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q uv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python -c requirements.lock -e .
	touch $@

$(ALL): .venv/installed
	$(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python -c requirements.lock -e ".[all]"
	touch $@
