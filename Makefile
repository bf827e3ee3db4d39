PYTHON ?= python3
BIN := .venv/bin
# What an existing OpenMMLab pipeline looks like: compiled mmcv, Python 3.10, torch 2.1.
CONDA := .conda
IN_CONDA := micromamba run -p $(abspath $(CONDA))
OPENMMLAB_VERSIONS := $(IN_CONDA) pip list --format freeze | grep -iE '^(mm(cv|det|engine|seg)|torch|numpy|opencv)'
ONEDL := .onedl
# Only these files are collected: the others import tools that the conda and onedl lanes do not install.
STACK_TESTS := -m stack $(sort $(shell grep -rl --include='*.py' mark.stack tests))

.PHONY: demo test lint test-gpu test-conda test-onedl

demo: .venv/.installed
	$(BIN)/mmcamo demo

# yapf, which mmengine imports, writes a cache on its first import, and two workers would race for it.
test: lint
	$(BIN)/python -c "import yapf"
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup

lint: .venv/.dev-tools .venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test-gpu: .venv/.dev-tools .venv/.installed
	$(BIN)/pytest -m gpu

test-conda: $(CONDA)/.created
	$(OPENMMLAB_VERSIONS) > $(CONDA)/versions.txt
	$(IN_CONDA) pip install --quiet . pytest pytest-timeout hypothesis
	$(OPENMMLAB_VERSIONS) | diff $(CONDA)/versions.txt -
	$(IN_CONDA) pytest $(STACK_TESTS)

test-onedl: $(ONEDL)/bin/pip
	$(ONEDL)/bin/pip install --quiet ".[onedl]" pytest pytest-timeout hypothesis
	$(ONEDL)/bin/pytest $(STACK_TESTS)

$(ONEDL)/bin/pip:
	$(PYTHON) -m venv $(ONEDL)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# mim runs the copies of these files that an install makes.
.venv/.installed: pyproject.toml model-index.yml $(wildcard configs/*.py configs/*/*.py tools/*.py) | $(BIN)/pip
	$(BIN)/pip install --editable ".[openmmlab]"
	touch $@

# PySODMetrics would pin NumPy and bring a second OpenCV.
.venv/.dev-tools: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[openmmlab,onnx,dev]"
	$(BIN)/pip install --no-deps pysodmetrics==1.6.2
	touch $@ .venv/.installed

$(CONDA)/.created:
	micromamba create --yes --quiet -p $(abspath $(CONDA)) -c conda-forge \
		python=3.10 mmcv=2.1.0 mmdet=3.3.0 mmengine openmim timm "setuptools<81" pip
	$(IN_CONDA) pip install --quiet mmsegmentation==1.2.2 ftfy regex
	touch $@
