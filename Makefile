# Every target builds .venv on first use. To use another environment: make test BIN=its/bin
PYTHON ?= python3
BIN ?= .venv/bin
INSTALLED = $(if $(filter .venv/bin,$(BIN)),.venv/installed)
# A file stays with one worker, which shares its fixtures and kernels and keeps its cells in order.
PYTEST = OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest \
	--numprocesses auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder
NBVAL = $(PYTEST) --nbval --nbval-current-env --nbval-cell-timeout 120 notebooks
# The tests start many Pythons, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE
# Tests and benchmarks import onnxruntime themselves, and it would report on its use.
export ORT_DISABLE_TELEMETRY = 1

.PHONY: lab test quick test-driver test-notebooks test-oclgrind driver lint notebooks bench

# The lessons open in a copy that git ignores, so answers never reach the originals.
lab: driver
	$(BIN)/tensorlab lab tensorlab-lessons

# The tests' `device` fixture covers both devices; the notebooks take theirs from the environment.
test: driver
	$(PYTEST) -p no:nbval --ignore tests/devices/test_oclgrind.py $(ARGS)
	TENSORLAB_DEVICE=cpu $(NBVAL) --twice
	TENSORLAB_DEVICE=opencl $(NBVAL)

quick: $(INSTALLED)
	$(PYTEST) -p no:nbval --quick $(ARGS)

# These three are for trying another driver.
test-driver: $(INSTALLED)
	$(PYTEST) -p no:nbval -m "driver and not slow" $(ARGS)

test-notebooks: $(INSTALLED)
	TENSORLAB_DEVICE=opencl $(NBVAL) $(ARGS)

test-oclgrind: $(INSTALLED)
	$(PYTEST) -p no:nbval tests/devices/test_oclgrind.py $(ARGS)

# If no driver can be had, the command says why, and the CPU device is used.
driver: $(INSTALLED)
	@$(BIN)/tensorlab devices --upgrade || true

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
