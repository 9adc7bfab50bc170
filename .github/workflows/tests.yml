name: tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}

      # As root, .ci/run installs what the runner lacks, and a missing sandbox is a failure.
      - name: Check and test on Linux
        if: runner.os == 'Linux'
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          sudo env "PATH=$PATH" .ci/run

      # These runners have no container engine, so the tests that need a sandbox skip.
      - name: Check and test on macOS
        if: runner.os == 'macOS'
        run: make test

      - name: Serve a demo model with the real Ollama
        if: runner.os == 'macOS' && matrix.python == '3.13'
        run: .venv/bin/pytest -q tests/models/test_demo_server.py
        env:
          HUNKLAB_TEST_DOWNLOADS: "1"
