PYTHON ?= python3
PYTHON2 ?= python2.7
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL ?= $(BIN)/pip install
# What runs only on Linux, or in another program's Python. The type checks for Windows and macOS leave it out.
UNCHECKED = _sandbox|mdns/group|_programs/python

.PHONY: demo test interop lint bench autobahn

demo: $(VENV)/.installed
	@$(BIN)/fakelan serve wled shelly elgato wiz fronius

test: $(VENV)/.installed-dev
	tests/isolated.sh $(BIN)/pytest -n auto --ignore tests/interop -m 'not slow' $(ARGS)

# The slow tests, most of them against other people's programs. `.ci/install.d` installs those.
interop: $(VENV)/.installed-dev
	tests/isolated.sh $(BIN)/pytest -n auto tests -m slow $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for system in win32 darwin; do \
		$(BIN)/mypy --platform $$system --cache-dir .mypy_cache/$$system --exclude '$(UNCHECKED)' --follow-imports silent || exit; \
	done

# Also needs wrk, Java and npm.
bench: $(VENV)/.installed-bench
	npm install --prefix .tools/peers --no-package-lock --ignore-scripts wiremock@3 @mbtest/mountebank@2
	.ci/install.d/mqtt
	$(PYTHON) -m venv .tools/amqtt && .tools/amqtt/bin/pip install --quiet 'amqtt==0.12.*'
	tests/isolated.sh $(BIN)/python benchmarks/run.py $(ARGS)

# The Autobahn suite runs only on Python 2.7.
autobahn: $(VENV)/.installed .tools/autobahn/bin/wstest
	tests/isolated.sh $(BIN)/python benchmarks/autobahn.py $(ARGS)

.tools/autobahn/bin/wstest:
	PYTHONUSERBASE=$(CURDIR)/.tools/autobahn $(PYTHON2) -m pip install --quiet --user --no-warn-script-location autobahntestsuite==25.10.1

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) --quiet --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(INSTALL) --quiet --editable '.[$*]'
	@touch $@
