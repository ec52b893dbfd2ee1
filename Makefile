# Every target does its own set-up. It needs Rust, Python 3.14 or later, make and a C/C++ compiler.

# The tests need Ray, which has no build for a later Python than .python-version names.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
# The kernels' build script finds nvcc through this interpreter.
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

C_SOURCES := $(wildcard kernels/cuda/*.cu* kernels/cuda/curves/*.cu* bench/peers/sppark/*.cu)

.PHONY: demo install test test-python test-electionguard test-cluster test-rust mutants fuzz lint format bench wheel sppark-peer gpu-check clean

demo: install
	$(BIN)/proofmill verify tests/fixtures/python-1.0.tar.xz

.venv/build-tools: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet 'pip>=25.1' build
	$(BIN)/python -c 'import build; print(*build.ProjectBuilder(".").build_system_requires, sep="\n")' > $@.txt
	$(PIP) install --quiet --requirement $@.txt
	touch $@

.venv/dev-tools: .venv/build-tools
	$(PIP) install --quiet --group dev
	touch $@

install: .venv/build-tools
	PYTHONWARNINGS=ignore $(PIP) install --quiet --no-build-isolation --editable .

# The engine's own tests spend their time in the kernels, so it is not optimised a second time for them.
CARGO_TEST := cargo test --release --locked --workspace --config profile.release.package.proofmill-engine.opt-level=0

# Each mostly uses one core, so two run at a time. In this order both cores finish together.
TEST_PARTS := test-python test-cluster test-electionguard test-rust

test: install wheel .venv/dev-tools
	$(CARGO_TEST) --no-run
	$(MAKE) --jobs 2 $(if $(filter output-sync,$(.FEATURES)),--output-sync=target) $(TEST_PARTS)

# No test is to take part in this make's job control.
PYTEST := MAKEFLAGS= $(BIN)/python tests/isolate.py $(BIN)/pytest -p no:cacheprovider

ELECTIONGUARD := tests/test_cuda.py tests/test_records.py tests/test_tamper.py tests/test_tamper_verdicts.py

test-python:
	$(PYTEST) $(addprefix --ignore ,tests/cluster $(ELECTIONGUARD))

test-electionguard:
	$(PYTEST) $(ELECTIONGUARD)

test-cluster:
	$(PYTEST) tests/cluster

test-rust:
	MAKEFLAGS= $(CARGO_TEST)

# These two are not part of `make test`. See docs/testing.md.
mutants: install .venv/dev-tools
	PYTHONPATH=tests $(BIN)/python -m mutation $(MUTANTS_FLAGS)

fuzz: install .venv/dev-tools
	PYTHONPATH=tests $(BIN)/python tests/fuzz/run.py $(FUZZ_FLAGS)

lint: .venv/dev-tools
	cargo fmt --check
	cargo clippy --release --locked --workspace --all-targets -- -D warnings
	cd bench/peers && cargo fmt --check && cargo clippy --locked -- -D warnings
	cd tests/fuzz && cargo fmt --check
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(C_SOURCES)

format: .venv/dev-tools
	cargo fmt
	cd bench/peers && cargo fmt
	cd tests/fuzz && cargo fmt
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(C_SOURCES)

bench: install .venv/dev-tools
	cd bench/peers && cargo build --release --locked
	$(BIN)/proofmill bench --peers bench/peers/target/release $(BENCH_FLAGS)

wheel: .venv/build-tools
	rm -rf build dist
	$(BIN)/python -m build --wheel --no-isolation

# The yardstick for sums on a GPU. Make it after the wheel, which empties dist/.
sppark-peer: .venv/build-tools
	$(BIN)/python bench/peers/sppark/build.py dist/sppark-peer

# For a machine with a GPU. It needs only Python and the wheel that `make wheel` left in dist/: no cargo, no network.
GPU_REPORT ?= gpu-check.json
GPU_BACKENDS ?= cpu,cuda
gpu-check:
	@ls dist/proofmill-*.whl > /dev/null 2>&1 || { echo "dist/ has no wheel: run 'make wheel' first" >&2; exit 2; }
	rm -rf build/gpu-check
	$(PYTHON) -m zipfile --extract dist/proofmill-*.whl build/gpu-check
	PYTHONPATH=build/gpu-check $(PYTHON) -m proofmill bench --backend $(GPU_BACKENDS) --peers dist --output $(GPU_REPORT) $(GPU_CHECK_FLAGS)

clean:
	rm -rf .venv build dist target engine/python/proofmill/*.so engine/python/*.egg-info
