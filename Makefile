# Each target makes the environment that it needs, from Python alone.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := -m pip install --quiet --no-compile --disable-pip-version-check
# Installing compiles nothing, so each module is compiled when it is first used, and that must be kept.
unexport PYTHONDONTWRITEBYTECODE
BENCHMARKS := engine startup features tools reports formats anfis gmdh intervals impute forecasting adapting workbench scale

.PHONY: demo test lint pytest test-browser test-wheel benchmark

demo: .venv/product
	mkdir -p build
	$(BIN)/fuzzydsl eval examples/tipper.fuzzy service=3 food=8
	$(BIN)/fuzzydsl eval examples/penguins.fuzzy examples/penguins.csv -o build/penguins.csv
	$(BIN)/fuzzydsl tune examples/penguins.fuzzy examples/penguins.csv --config examples/evolution.yaml -o build/tuned.fuzzy

test: lint pytest

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

pytest: .venv/tools
	$(BIN)/pytest --quiet --numprocesses auto --dist loadfile

# Drives the workbench in Chromium, which must be installed.
test-browser: .venv/browser
	$(BIN)/pytest --quiet tests/browser

# Builds the wheel, and runs the main job with it from outside the checkout.
test-wheel: .venv/product
	sh .ci/wheel $(BIN)/python

# Every figure in docs/performance.md. It takes about half an hour.
benchmark: .venv/browser .venv/peers
	$(BIN)/python $(INSTALL) --no-deps ferrifuzz anfis-toolbox
	for name in $(BENCHMARKS); do echo "== $$name"; $(BIN)/python benchmarks/$$name.py || exit; done

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) --editable .
	touch $@

.venv/tools: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) --editable '.[dev]'
	touch .venv/product $@

.venv/browser: .venv/tools
	$(BIN)/python $(INSTALL) --editable '.[ui,browser]'
	touch $@

# pyfuzzylite asks for an old NumPy, but runs correctly on a new one.
.venv/peers: .venv/tools
	$(BIN)/python $(INSTALL) --no-deps pyfuzzylite
	touch $@
