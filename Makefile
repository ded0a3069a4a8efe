PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench test lint install matrix site figures

bench: .venv/suite
	$(BIN)/loaderbench run

test: install
	$(BIN)/pytest -n 2 --dist worksteal --durations=40

# The types that mypy infers can depend on the hash seed.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONHASHSEED=0 $(BIN)/mypy

matrix: .venv/suite
	$(BIN)/asv run --config asv.matrix.json --parallel --bench '^(images|text)\.'

site: install
	$(BIN)/loaderbench site

figures: install
	$(BIN)/python -m loaderbench.report.figures README.md docs/*.md

install: .venv/installed

# DALI comes second, because its package has to match the CUDA version of the torch that pip chose.
DALI = "$$($(BIN)/python -c 'from loaderbench.system import machine; print(machine.dali_package())')"

# What a quick run needs. It uses DALI and TorchCodec only on a GPU.
.venv/suite: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable .
	if command -v nvidia-smi >/dev/null; then $(BIN)/pip install "torchcodec>=0.16" $(DALI); fi
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install $(PIP_OPTIONS) --editable ".[dev,peers]"
	if [ "$$(uname)" = Linux ]; then $(BIN)/pip install $(PIP_OPTIONS) $(DALI); fi
	touch .venv/suite $@
