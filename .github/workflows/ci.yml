name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  # These runners have no copy of the Web Platform Tests as JSON.
  PYTEST_ADDOPTS: --without-wpt

defaults:
  run:
    shell: bash

jobs:
  all-tests:
    name: All tests, on Debian
    runs-on: ubuntu-24.04
    # The tests use Debian's packages, and make network namespaces.
    container:
      image: python:3.11-bookworm
      options: --privileged --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      # It fetches the Windows CPython that runs under Wine.
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run
      - run: make types-elsewhere

  portable-tests:
    name: Portable tests, on ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --constraint requirements-dev.txt --editable ".[test]"
      # The rest need Redis, Mesa, Debian's Chromium, a POSIX shell or signals.
      - run: >-
          pytest -n auto --dist loadfile
          tests/suites tests/results --ignore tests/results/web
          tests/worker/machine tests/worker/lowering tests/worker/translation tests/worker/link
          tests/worker/jobs tests/worker/protocol
          tests/orchestrator/planning tests/orchestrator/coordination tests/orchestrator/farm
          tests/orchestrator/test_*.py
        env:
          # For the tests' own files. The install job runs opfarm in the system's code page.
          PYTHONUTF8: "1"

  install:
    name: ${{ matrix.source }}, Python ${{ matrix.python }}, ${{ matrix.dependencies }}, on ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-latest, windows-latest]
        source: [wheel, sdist, git]
        include:
          - { source: wheel, python: "3.11", dependencies: lowest }
          - { source: sdist, python: "3.14", dependencies: newest }
          - { source: git, python: "3.13", dependencies: newest }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes redis-server mesa-vulkan-drivers
      - if: runner.os == 'macOS'
        run: brew install valkey
      - run: pip install --constraint requirements-dev.txt hatchling platformdirs psutil pytest uv ziglang
      - run: >-
          python -m tests.install.check --whole
          --source ${{ matrix.source }} --dependencies ${{ matrix.dependencies }}
          ${{ runner.os == 'Windows' && '--no-farm' || '' }}
