name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        job: [test, bench]
    runs-on: ${{ matrix.runner }}
    container: python:3.11-bookworm # The linters' versions are Debian 12's.
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - if: matrix.job == 'test'
        run: .ci/run
      - if: matrix.job == 'bench'
        shell: bash
        run: |
          make bench BENCH_FLAGS="--sections machine noise suite --json bench.json"
          PYTHONPATH=build/python .venv/bin/python -m bench --saved --json bench.json >>"$GITHUB_STEP_SUMMARY"
      - if: matrix.job == 'bench'
        uses: actions/upload-artifact@v4
        with:
          name: bench-${{ matrix.runner }}
          path: bench.json
