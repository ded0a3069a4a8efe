PYTHON ?= python3
BIN := .venv/bin
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)

.PHONY: bench test lint install tools environments matrix site figures

bench: .venv/suite
	@$(MAKE) --no-print-directory tools
	$(BIN)/loaderbench run

test: install
	@$(MAKE) --no-print-directory tools environments
	$(BIN)/pytest -n 2 --dist worksteal -rs --durations=20

# The types that mypy infers can depend on the hash seed.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONHASHSEED=0 $(BIN)/mypy

matrix: .venv/suite
	$(BIN)/asv run --config asv.matrix.json --parallel --bench '^(images|text|threads)\.'

site: install
	$(BIN)/loaderbench site

figures: install
	$(BIN)/python -m loaderbench.report.figures README.md docs/*.md
	$(BIN)/python -m loaderbench.doctor.cause docs/doctor.md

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
	$(BIN)/pip install $(PIP_OPTIONS) --editable ".[dev,patches,peers]"
	if [ "$$(uname)" = Linux ]; then $(BIN)/pip install $(PIP_OPTIONS) $(DALI); fi
	touch .venv/suite $@

# What pip cannot bring comes from conda-forge, which needs no root.
ifeq ($(CONDA),)
tools:
	@echo "Without micromamba or conda, whole JPEGs are decoded, and the S3 server is missing."
environments:
	@echo "The tests of other Pythons are skipped too."
else
tools: .conda/tools/bin/weed
	@ln -sf "$(CURDIR)"/.conda/tools/lib/libturbojpeg.* .venv/lib/
	@ln -sf "$(CURDIR)/.conda/tools/bin/weed" $(BIN)/
environments: .conda/floors/built
endif

# libjpeg-turbo 3 decodes only the crop of a JPEG, and SeaweedFS is the S3 server of `remote`.
.conda/tools/bin/weed:
	rm -rf .conda/tools
	"$(CONDA)" create --quiet --yes --prefix "$(CURDIR)/.conda/tools" --channel conda-forge \
		'libjpeg-turbo>=3' seaweedfs=4.18

.conda/floors/built: pyproject.toml
	CONDA="$(CONDA)" .ci/environments
	touch $@
