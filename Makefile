# Each target first makes .venv and installs what it needs.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: lab test test-full lint notebooks benchmarks gpu

lab: $(VENV)/.test  ## copy the lessons to octree-lessons/ and open the tour
	$(BIN)/octree-edu lab

test: $(VENV)/.test  ## the package's tests, then every lesson against its stored output
	$(BIN)/pytest -m "not full"
	$(BIN)/pytest --nbval --nbval-current-env notebooks

test-full: $(VENV)/.dev  ## the slow checks; they need Chromium and a C++ compiler
	$(BIN)/pytest -m full

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check --exclude "*.ipynb" --exclude "*.md" .
	$(BIN)/mypy

notebooks: $(VENV)/.dev  ## run the lessons whose source has changed, and store them
	$(BIN)/python notebooks/build.py

benchmarks: $(VENV)/.bench  ## time the CPU path and every function beside their peers; use an idle machine
	for name in conv step tree preparation timings; do $(BIN)/python benchmarks/$$name.py || exit 1; done

gpu: $(VENV)/.dev  ## test and time the CUDA kernels
	$(BIN)/pytest -m gpu
	$(BIN)/python benchmarks/gpu.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# A stamp for each extra of pyproject.toml: .venv/.test, .venv/.dev, .venv/.bench.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[$*]"
	touch $@
