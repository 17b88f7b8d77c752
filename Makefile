# `make demo` and `make test` do their own set-up, into .venv. PYTHON must be 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin
SETTINGS := pyproject.toml constraints.txt
# One more than the cores, since tests often wait for a server or a timer.
WORKERS ?= $(shell echo $$(($$(nproc) + 1)))

.PHONY: demo test lint docs install constraints

demo: .venv/.installed-demo
	$(BIN)/tunebase demo

test: .venv/.installed-dev
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup --no-loadscope-reorder $(PYTEST_ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed-dev
	$(BIN)/python docs/write_commands.py > docs/reference/commands.md

install: .venv/.installed-dev

# Pins what is installed in .venv. Torch chooses its own GPU libraries, which differ between its builds.
constraints:
	{ echo "# Development versions, written by \`make constraints\`."; \
	  $(BIN)/pip list --format=freeze --exclude tunebase --exclude pip | sed 's/+.*//' \
	  | awk '/^nvidia-ml-py/ || !/^(nvidia|cuda)-/'; } > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

INSTALL := $(BIN)/pip install --constraint constraints.txt --editable

.venv/.installed-demo: $(SETTINGS) | $(BIN)/pip
	$(INSTALL) '.[server,worker]'
	touch $@

.venv/.installed-dev: $(SETTINGS) | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ .venv/.installed-demo
