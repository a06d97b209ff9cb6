PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PEERS := .peers/.installed

.PHONY: install demo test lint interop speed

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python .venv --constraint constraints.txt --editable '.[dev]'
	touch $@

# Brain-Score pins libraries that are older than mbench's, so it has an environment of its own.
$(PEERS):
	$(PYTHON) -m venv .peers
	.peers/bin/python -m pip install --quiet brainscore-language==2.3.0 six torch==2.13.0
	touch $@

demo: install
	$(BIN)/mbench score --model bert-base-cased --benchmark demo.tom

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

interop: install $(PEERS)
	$(BIN)/pytest tests/interop/brain_score.py

speed: install $(PEERS)
	$(BIN)/python -m speed $(PARTS)
