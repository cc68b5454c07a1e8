PYTHON ?= python3
BIN := .venv/bin
MODELS := .venv-models/bin
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/.tools/usr/sbin:$(PATH)

.PHONY: demo test lint nats schemas ruler bench faults persona closed-loop

demo: .venv/.installed nats
	$(BIN)/onrecord demo

test: lint
	.ci/programs nats-server git openssl bwrap chromium
	$(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/basedpyright

nats:
	.ci/programs nats-server

schemas: .venv/.installed
	$(BIN)/python tests/write_schemas.py

ruler: .venv/.installed
	$(BIN)/python tests/grader/pin_ruler.py

bench: .venv/.installed-bench nats
	$(BIN)/python tests/benchmarks/speed.py

faults: .venv/.installed-dev nats
	$(BIN)/python tests/faults/harness.py --faults 200

# `make bench-page` runs tests/benchmarks/page.py, and so on.
bench-%: .venv/.installed-dev .venv/.installed-bench nats
	$(BIN)/python tests/benchmarks/$*.py

persona: .venv-models/.installed nats
	$(MODELS)/python tests/benchmarks/persona.py --transformers $(MODELS)/transformers

closed-loop: .venv-models/.installed nats
	$(MODELS)/python tests/benchmarks/close_the_loop.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.PRECIOUS: .venv/.installed-%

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
