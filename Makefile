PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PEERS := .peers/.installed
ASKING_PEERS := .peers-answers/.installed

.PHONY: install demo test lint reference interop speed

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt --editable '.[dev]'
	touch $@

# Brain-Score pins libraries that need an older Python, so it has an environment of its own.
$(PEERS): | $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python 3.11 .peers
	$(BIN)/uv pip install --quiet --compile-bytecode --python .peers brainscore-language==2.3.0 six torch==2.13.0
	touch $@

$(ASKING_PEERS): | $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python .venv .peers-answers
	$(BIN)/uv pip install --quiet --compile-bytecode --python .peers-answers 'lm-eval[hf]==0.4.13' minicons==0.3.39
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

reference: install
	$(BIN)/pytest tests/reference/values.py

interop: install $(PEERS) $(ASKING_PEERS)
	$(BIN)/pytest tests/interop/brain_score.py tests/interop/brain_data.py tests/interop/answers.py

speed: install $(PEERS) $(ASKING_PEERS)
	$(BIN)/python -m speed $(PARTS)
