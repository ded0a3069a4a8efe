PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench test lint install

bench: install
	$(BIN)/loaderbench run

test: install
	$(BIN)/pytest -n 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/installed

# DALI comes second, because its package has to match the CUDA version of the torch that pip chose.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[dev]"
	if [ "$$(uname)" = Linux ]; then \
		$(BIN)/pip install "$$($(BIN)/python -c 'from loaderbench import machine; print(machine.dali_package())')"; \
	fi
	touch $@
