# `make` builds the Neovim library, `make test` checks everything and `make bench` measures it.

PYTHON ?= python3
BIN := .venv/bin
TARGET := $(or $(CARGO_TARGET_DIR),target)
LIBRARY := $(TARGET)/release/libomnitok_native.$(if $(filter Darwin,$(shell uname)),dylib,so)
LUA_FOLDERS := build.lua lua plugin tools
SCRIPTS := .ci/run .ci/tool $(wildcard tools/release/*.sh)

# Runs a program that .ci/tool finds. Without it the check is left out, which fails in CI.
with_tool = if tool=$$(.ci/tool $(1)); then "$$tool" $(2); \
	else echo "LEFT OUT: the check by $(1)"; test -z "$$CI"; fi

.PHONY: neovim python lint test bench valgrind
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

python: .venv/ready
	env -u CONDA_PREFIX VIRTUAL_ENV="$(CURDIR)/.venv" MATURIN_NO_MISSING_BUILD_BACKEND_WARNING=1 \
		$(BIN)/maturin develop --quiet --release --locked

lint: .venv/ready
	cargo fmt --all --check
	PYO3_PYTHON="$(CURDIR)/$(BIN)/python" cargo clippy --workspace --all-targets --locked -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	@$(call with_tool,stylua,--check $(LUA_FOLDERS))
	@$(call with_tool,selene,$(LUA_FOLDERS))
	@$(call with_tool,shellcheck,$(SCRIPTS))
	@$(call with_tool,actionlint,-shellcheck="$$(.ci/tool shellcheck)" .github/workflows/*.yml)

test: neovim python lint
	cargo test --locked
	$(BIN)/pytest $(ARGS)

bench: python
	$(BIN)/python -m benchmarks $(ARGS)

valgrind: python
	$(BIN)/python -m tests.survival.memcheck
