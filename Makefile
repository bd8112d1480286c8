PYTHON ?= python3
BIN := .venv/bin
# Compiling every library makes the first start quick. With no-compile, Python compiles just what it imports.
BYTECODE ?= compile
PIP_INSTALL = $(BIN)/pip install -q --$(BYTECODE)
# uv is several times faster; pip is the fallback, since only it reads a site's pip.conf.
INSTALL = $(BIN)/uv pip install -q --python $(BIN)/python --$(BYTECODE)-bytecode $(1) || $(PIP_INSTALL) $(1)
# The tests open and close over a thousand databases, which is quicker with jemalloc. It is told to take memory in
# large pages, and to keep what is freed in one pool for the next database. `make test JEMALLOC=` does without it.
JEMALLOC ?= $(wildcard /usr/lib/$(shell uname -m)-linux-gnu/libjemalloc.so.2)
JEMALLOC_OPTIONS = thp:always,dirty_decay_ms:-1,narenas:1
ALLOCATOR = $(if $(JEMALLOC),LD_PRELOAD=$(JEMALLOC) MALLOC_CONF=$(JEMALLOC_OPTIONS))
# Their files are kept in memory, if that has 4 GB of room and TMPDIR names no other place.
SHARED_MEMORY = $(shell df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 && $$4 > 4000000 { print "/dev/shm" }')
SCRATCH = $(or $(TMPDIR),$(SHARED_MEMORY),/tmp)

.PHONY: run install test test-installed check bench requirements

run: install
	$(BIN)/medreview $(ARGS)

install: .venv/.app $(EXTRAS:%=.venv/.extra-%)

# The tests start many processes, each of which would compile the source again if no bytecode were kept.
test: export PYTHONDONTWRITEBYTECODE =
test: install .venv/.dev
	$(ALLOCATOR) TMPDIR='$(SCRATCH)' OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 3 --dist worksteal --ignore tests/speed --ignore tests/installed $(ARGS)

# Builds clean environments, so it needs a package index.
test-installed: install .venv/.dev
	$(BIN)/pytest -q -n 2 tests/installed

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install .venv/.dev
	$(BIN)/pytest -q -s $(or $(ARGS),tests/speed)

# The pins must also suit gradio[oauth,mcp], which a Space's builder adds.
requirements: .venv/.dev
	echo 'gradio[oauth,mcp]' | $(BIN)/uv pip compile -q pyproject.toml - --universal --python-version 3.11 --no-header --no-annotate -o .venv/space.txt
	$(BIN)/uv pip compile -q pyproject.toml -c .venv/space.txt --universal --python-version 3.11 --no-annotate --custom-compile-command 'make requirements' -o requirements.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("medreview needs Python 3.11 or newer. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q uv

.venv/.app: pyproject.toml requirements.txt | $(BIN)/uv
	$(call INSTALL,-c requirements.txt -e .)
	@touch $@

.venv/.dev: .venv/.app
	$(call INSTALL,-c requirements.txt -e '.[dev]')
	@touch $@

.venv/.extra-%: .venv/.app
	$(PIP_INSTALL) -c requirements.txt -e '.[$*]'
	@touch $@
