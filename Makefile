PYTHON ?= python3
VENV ?= .venv
BIN = $(abspath $(VENV))/bin
# The benchmarks' tables and peers. They are not part of the project.
SHARED ?= ../shared

.PHONY: demo test lint docs test-slow test-install bench bench-accuracy bench-trust

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q nbcli
	touch $@

$(VENV)/.peers: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	touch $@

demo: $(VENV)/.installed
	mkdir -p build/demo
	cp sample_data/play.csv sample_data/new.csv build/demo
	cd build/demo && $(BIN)/nbcli train play.csv --model tan
	cd build/demo && $(BIN)/nbcli predict model.joblib new.csv
	cd build/demo && $(BIN)/nbcli explain model.joblib new.csv
	cd build/demo && $(BIN)/nbcli compare --cv 10

test: $(VENV)/.installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto --dist worksteal

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed
	$(BIN)/python docs/make_reference.py > docs/reference.md

test-slow: $(VENV)/.installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto -m slow

test-install: $(VENV)/.installed
	$(BIN)/pytest --quiet -m install

bench: $(VENV)/.peers
	$(BIN)/python benchmarks/speed.py --shared $(SHARED)
	$(BIN)/python benchmarks/real_speed.py --shared $(SHARED)
	$(BIN)/python benchmarks/one_record.py --shared $(SHARED)
	$(BIN)/python benchmarks/serving.py --shared $(SHARED)
	$(BIN)/python benchmarks/export.py --shared $(SHARED)

bench-accuracy: $(VENV)/.peers
	$(BIN)/python benchmarks/accuracy.py --shared $(SHARED)
	$(BIN)/python benchmarks/curves.py --shared $(SHARED)
	$(BIN)/python benchmarks/routing.py --shared $(SHARED)
	$(BIN)/python benchmarks/scorecard.py --shared $(SHARED)

bench-trust: $(VENV)/.peers
	$(BIN)/python benchmarks/explanations.py --shared $(SHARED)
	$(BIN)/python benchmarks/auditing.py --shared $(SHARED)
	$(BIN)/python benchmarks/deciding.py
	$(BIN)/python benchmarks/entities.py --shared $(SHARED)
