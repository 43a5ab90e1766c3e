# The project's commands. Each sets up what it needs, given Python 3.11+, Rust and make.

PYTHON ?= python3
CONDA ?= micromamba
VENV := $(CURDIR)/.venv
PEERS_ENV ?= $(CURDIR)/.venv-peers
export PATH := $(VENV)/bin:$(PATH)

BIN := "$(VENV)/bin"
ASV := cd asv_bench && $(BIN)/asv
NATIVE_SOURCES := pyproject.toml Cargo.toml $(wildcard rust/*/Cargo.toml) \
	$(shell find rust/*/src -name '*.rs')
RUST_EXAMPLES := $(basename $(notdir $(wildcard rust/core/examples/*.rs)))

.PHONY: demo test test-rust test-python lint docs bench bench-compare bench-quick asv-machine peers

demo: .venv/installed-plot
	$(BIN)/gibbsfit demo

test: test-rust test-python

# `cargo test` has built the examples, and its profile runs them without a second build.
test-rust:
	cargo test -p gibbsfit
	set -e; for example in $(RUST_EXAMPLES); do \
		cargo run --quiet -p gibbsfit --profile test --example $$example; \
	done

test-python: .venv/installed-dev
	$(BIN)/pytest

lint: .venv/installed-dev
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/stubtest --mypy-config-file pyproject.toml gibbsfit._native

# The API reference, in build/api.
docs: .venv/installed-dev
	$(BIN)/pdoc gibbsfit --docformat numpy --no-show-source --template-directory docs/api-template \
		--output-directory build/api

# Build and measure COMMITS, and write the history of all results to asv_bench/.asv/html.
COMMITS ?= HEAD^!
bench: asv-machine
	$(ASV) run --show-stderr --skip-existing-successful $(ARGS) "$(COMMITS)"
	$(ASV) publish

# Fail if HEAD is slower than BASE, or reaches a worse likelihood.
BASE ?= HEAD~1
bench-compare: asv-machine
	$(ASV) continuous --launch-method forkserver --show-stderr --split $(ARGS) "$(BASE)" HEAD

# Run each benchmark once on the work tree, to see that it works. No time is kept or judged.
bench-quick: asv-machine
	export GIBBSFIT_BENCH_QUICK=1; \
	$(ASV) run --python=same --quick --dry-run --show-stderr $(ARGS)

asv-machine: .venv/installed-dev
	test -f ~/.asv-machine.json || ($(ASV) machine --yes)

# The table of ratios against other programs. ARGS="--help" lists its rows and options.
peers:
	test -d "$(PEERS_ENV)" || $(CONDA) create --yes --prefix "$(PEERS_ENV)" \
		--override-channels --channel conda-forge python=3.12 pip pytorch-cpu
	"$(PEERS_ENV)/bin/python" -m pip install --quiet -r asv_bench/peers/requirements.txt .
	cd asv_bench && "$(PEERS_ENV)/bin/python" -m peers $(ARGS)

.venv/bin/maturin:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet maturin

# The package with one extra. Python files are used in place; a change to the Rust rebuilds it.
.venv/installed-%: $(NATIVE_SOURCES) | .venv/bin/maturin
	$(BIN)/python -m pip install --no-build-isolation --editable ".[$*]"
	touch $@
