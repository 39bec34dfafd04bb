PYTHON ?= python3
BIN := .venv/bin
export FLWR_TELEMETRY_ENABLED := 0
export FLWR_DISABLE_UPDATE_CHECK := 1

.PHONY: demo test test-slow test-images lock lint bench

# The stamp is rebuilt when the dependencies change.
.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev,bench]'
	touch $@

demo: .venv/installed
	$(BIN)/feddag demo

test: .venv/installed
	$(BIN)/pytest -q -n auto -m 'not slow and not images'

# Real Flower processes, Postgres, Chromium and Kubernetes: .ci/run installs what these need.
test-slow: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile -m 'slow and not images'

test-images: .venv/installed
	.ci/install-deploy-tools --images
	$(BIN)/pytest -q tests/deploy -m images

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
