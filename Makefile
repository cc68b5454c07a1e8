PYTHON ?= python3
BIN := .venv/bin
MODELS := .venv-models/bin
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/usr/sbin:$(PATH)

.PHONY: demo test lint nats schemas bench faults

demo: .venv/.installed nats
	$(BIN)/onrecord demo

test: lint
	.ci/programs nats-server git bwrap chromium
	$(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/basedpyright

nats:
	.ci/programs nats-server

schemas: .venv/.installed
	$(BIN)/python tests/write_schemas.py

bench: .venv/.installed-bench nats
	$(BIN)/python tests/benchmarks/speed.py

faults: .venv/.installed-dev nats
	$(BIN)/python tests/faults/harness.py --faults 200

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[$*]'
	touch $@

.venv-models/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-models
	$(MODELS)/pip install -q -e '.[models]'
	touch $@
