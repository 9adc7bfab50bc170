# The python3 that comes with macOS is too old, so a newer one beside it is taken.
NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11; do $$p -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$p && exit; done; echo python3)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lab paper install

demo: $(INSTALLED)
	$(BIN)/hunklab run params/demo.yaml

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -q -n auto --dist worksteal

lab: $(INSTALLED)
	$(BIN)/jupyter lab notebooks

paper:
	$(MAKE) -C paper/findings

install: $(INSTALLED)

# uv installs several times faster than pip. Bytecode up front keeps the first kernels from all compiling it.
$(INSTALLED): pyproject.toml
	@$(PYTHON) -c '$(NEW_ENOUGH)' || { echo "hunklab needs Python 3.11 or later (on a Mac: brew install python), or make PYTHON=..."; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable ".[dev]"
	touch $@
