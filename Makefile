PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := $(BIN)/python -m pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-all lint installer test-wine

demo: .venv/.product
	$(BIN)/telemammo demo $(ARGS)

test: .venv/.dev
	$(PYTEST) -m "not slow" $(ARGS)

test-all: .venv/.dev
	$(PYTEST) $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

installer: .venv/.dev
	PYTHON=$(BIN)/python installer/build

test-wine: installer
	$(BIN)/python -m pytest installer/tests $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/.product
