PYTHON ?= python3
BIN := .venv/bin
export FLWR_TELEMETRY_ENABLED := 0
export FLWR_DISABLE_UPDATE_CHECK := 1

.PHONY: demo test test-slow test-trials test-images test-oldest lock lint bench

# From 25.1 pip also shows its progress while it unpacks.
$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'

# The stamps are rebuilt when the dependencies change.
.venv/runnable: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing FedDAG into .venv. This happens once, and takes a minute or two."
	$(BIN)/python -m pip install --no-compile -c constraints.txt -e .
	@touch $@

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing FedDAG, its test tools and its peers into .venv. This takes a few minutes."
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev,bench]'
	@touch .venv/runnable $@

demo: .venv/runnable
	$(BIN)/feddag demo
	@echo "To have feddag on your PATH, first run: . $(BIN)/activate"

test: .venv/installed
	$(BIN)/pytest -q -n auto -m 'not slow'

# Real Flower processes, Postgres, Chromium and Kubernetes: .ci/run installs what these need.
test-slow: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile -m slow

test-trials: .venv/installed
	$(BIN)/pytest -q -n auto -m trial

test-images: .venv/installed
	.ci/install-deploy-tools --images
	$(BIN)/pytest -q tests/deploy -m images

# The tests that lean hardest on libraries, on the oldest releases that pyproject.toml admits.
test-oldest: .venv/installed
	.ci/check-oldest -n 2 -m 'not slow' tests/api tests/cli tests/tables

# Pins the images' dependencies again, after a change to pyproject.toml.
lock: .venv/installed
	$(BIN)/python deploy/images/lock.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python -m benchmarks compare
