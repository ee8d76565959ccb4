# The first of these whose version pyproject.toml admits.
FITS := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name -c '$(FITS)' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin

.PHONY: setup browser demo test test-slow lint

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(or $(PYTHON),false) -c '$(FITS)' || { echo "imrag needs Python 3.11, 3.12 or 3.13: install one, or make PYTHON=PATH" >&2; false; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@# pip would compile on one core. Like pip, this passes over files written for another Python.
	$(BIN)/python -m compileall -qq -j0 .venv/lib || true
	touch $@

demo: setup
	$(BIN)/imrag train experiment=demo out=runs/demo

# The report's page is tested in Chromium: the machine's own, Debian's in a container, or else Playwright's.
browser: setup
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release \
			&& apt-get update -qq && apt-get install -qqy --no-install-recommends chromium >/dev/null; } \
		|| $(BIN)/playwright install chromium

# In their own order, the slow files run early. Reordered, they would leave one core to finish alone.
PYTEST := $(BIN)/pytest -q --numprocesses 2 --dist loadfile --no-loadscope-reorder

test: setup browser
	$(PYTEST) -m "not slow"

# These start other processes, or train whole recipes.
test-slow: setup browser
	$(PYTEST) -m slow

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy --strict imrag agents rewards experiments benchmarks scripts
