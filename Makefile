# Every target builds .venv on first use. To use another environment: make test BIN=its/bin
PYTHON ?= python3
BIN ?= .venv/bin
INSTALLED = $(if $(filter .venv/bin,$(BIN)),.venv/installed)
NBVAL = $(BIN)/python -m pytest --nbval --nbval-current-env --nbval-cell-timeout 120 notebooks

.PHONY: lab test lint notebooks bench

lab: $(INSTALLED)
	$(BIN)/tensorlab lab notebooks

# The tests' `device` fixture covers both devices; the notebooks take theirs from the environment.
test: $(INSTALLED)
	$(BIN)/python -m pytest
	TENSORLAB_DEVICE=cpu $(NBVAL)
	TENSORLAB_DEVICE=opencl $(NBVAL)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

notebooks: $(INSTALLED)
	$(BIN)/python scripts/refresh_notebooks.py

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --editable ".[dev]"
	touch $@
