# make run ARGS="--suite ulp-table"   passes arguments to opfarm run
# make bench ARGS=exhaustive          runs only these benchmarks
# make types-elsewhere                checks the types as on macOS and on Windows
# make test PYTHON=python3.13         chooses the Python that a new .venv is made with

SET_UP = sh .ci/python .ci/set_up.py
# Six workers even for two cores, since the farm's tests spend much of their time waiting.
PYTEST = .venv/bin/pytest -n 6 --dist loadfile --no-loadscope-reorder
# These need no server, browser or adapter, and start few processes.
PURE = tests/suites tests/results --ignore tests/results/web tests/worker/lowering tests/worker/protocol \
	tests/orchestrator/planning tests/orchestrator/coordination

.PHONY: run quick test test-wide lint types-elsewhere pure-tests core-tests bench test-tools system-packages

run:
	@$(SET_UP)
	@.venv/bin/opfarm run $(ARGS)

# Keeping the bytecode of what the tests import is far quicker than compiling every dependency beforehand.
quick test test-wide: export PYTHONDONTWRITEBYTECODE =

quick:
	@$(MAKE) --no-print-directory --jobs 2 lint pure-tests

test:
	@$(MAKE) --no-print-directory --jobs 2 test-tools system-packages
	@$(MAKE) --no-print-directory --jobs 2 lint core-tests

test-wide:
	@$(MAKE) --no-print-directory --jobs 2 test-tools system-packages TIER=wide
	$(PYTEST) -m wide

lint: test-tools
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

pure-tests: test-tools
	.venv/bin/pytest -n auto --dist loadfile -m "not wpt" $(PURE)

core-tests: test-tools
	$(PYTEST) -m "not wide"

types-elsewhere: test-tools
	.venv/bin/mypy --platform darwin --cache-dir .mypy_cache/darwin
	.venv/bin/mypy --platform win32 --cache-dir .mypy_cache/win32

bench: test-tools system-packages
	@.venv/bin/python -m benchmarks $(ARGS)

test-tools:
	@$(SET_UP) test

system-packages:
	@sh .ci/debian-packages $(TIER)
