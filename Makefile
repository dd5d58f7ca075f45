# make                 builds the Neovim library
# make check           lints, and runs the tests that are not marked slow
# make test            lints, and runs the slow tests and Rust's too
# make test-builds     tests each way to install, the other Pythons and the oldest Neovim
# make test-ecosystem  tests omnitok inside other projects, which it first installs
# make platforms       tests on Arm and on free-threaded Python, and checks for Windows and macOS
# make bench           measures speed

PYTHON ?= python3
BIN := .venv/bin
TARGET := $(or $(CARGO_TARGET_DIR),target)
LIBRARY := $(TARGET)/release/libomnitok_native.$(if $(filter Darwin,$(shell uname)),dylib,so)
CARGO := PYO3_PYTHON="$(CURDIR)/$(BIN)/python" cargo
# With these options, clippy and Rust's tests reuse what was compiled for the two bindings.
SHARED := --release --workspace --locked
LUA_FOLDERS := build.lua lua plugin tools
# The tests of a file share costly fixtures, so each file goes to one process.
PYTEST := $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile
SCRIPTS := .ci/run .ci/tool $(wildcard tools/release/*.sh)

# Runs a program that .ci/tool finds. Without it the check is left out, which fails in CI.
with_tool = if tool=$$(.ci/tool $(1)); then "$$tool" $(2); \
	else echo "LEFT OUT: the check by $(1)"; test -z "$$CI"; fi

.PHONY: neovim python lint check test test-builds test-ecosystem platforms bench valgrind
.NOTPARALLEL:

# Renamed into place: overwriting a library that is loaded crashes the editor.
neovim:
	cargo build --release --locked -p omnitok-lua
	cp "$(LIBRARY)" lua/omnitok/native.new.so
	mv -f lua/omnitok/native.new.so lua/omnitok/native.so

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --group dev
	touch $@

.venv/ecosystem: .venv/ready
	$(BIN)/python -m pip install --quiet --group ecosystem
	touch $@

python: .venv/ready
	env -u CONDA_PREFIX VIRTUAL_ENV="$(CURDIR)/.venv" MATURIN_NO_MISSING_BUILD_BACKEND_WARNING=1 \
		$(BIN)/maturin develop --quiet --release --locked

lint: .venv/ready
	cargo fmt --all --check
	$(CARGO) clippy $(SHARED) --all-targets -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	PYTHONPATH=python $(BIN)/lint-imports --no-cache
	$(BIN)/python tools/check_layers.py
	@$(call with_tool,stylua,--check $(LUA_FOLDERS))
	@$(call with_tool,selene,$(LUA_FOLDERS))
	@$(call with_tool,shellcheck,$(SCRIPTS))
	@$(call with_tool,actionlint,-shellcheck="$$(.ci/tool shellcheck)" .github/workflows/*.yml)

check: neovim python lint
	$(PYTEST) -m "not slow and not builds" $(ARGS)

test: neovim python lint
	$(CARGO) test $(SHARED) --config .cargo/checks.toml
	$(PYTEST) -m "not builds" $(ARGS)

test-builds: neovim python
	$(PYTEST) -m builds $(ARGS)

test-ecosystem: neovim python .venv/ecosystem
	$(PYTEST) tests/ecosystem $(ARGS)

platforms: python
	$(BIN)/pytest tests/platforms $(ARGS)

bench: python
	$(BIN)/python -m benchmarks $(ARGS)

valgrind: export CARGO_PROFILE_RELEASE_STRIP = debuginfo
valgrind: neovim python
	$(BIN)/python -m tests.survival.memcheck
