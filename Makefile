PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup browser demo test lint

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "imrag needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/imrag train experiment=multihop_demo out=runs/multihop_demo

# The report's page is tested in Chromium: the machine's own, Debian's in a container, or else Playwright's.
browser: setup
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release \
			&& apt-get update -qq && apt-get install -qqy --no-install-recommends chromium >/dev/null; } \
		|| $(BIN)/playwright install chromium

# In their own order, the slow files run early. Reordered, they would leave one core to finish alone.
test: setup browser
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy --strict imrag agents rewards experiments
