BIN := .venv/bin
WORKFLOW := Snakefile rules
# An editable install has no bytecode, and with PYTHONDONTWRITEBYTECODE would never get any.
COMPILE := $(BIN)/python -m compileall -q scripts

.PHONY: run test lint pytest format install install-dev

run: install
	$(BIN)/snakemake $(ARGS)

test: lint pytest

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check $(WORKFLOW)
	$(BIN)/snakemake --lint

pytest: install-dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

format: install-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	$(BIN)/snakefmt $(WORKFLOW)

install:
	scripts/install.sh .
	$(COMPILE)

install-dev:
	scripts/install.sh '.[dev]'
	$(COMPILE)
