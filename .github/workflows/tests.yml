name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep line ends as they are
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install --editable '.[dev]'
      - name: Allow the network namespace in which the guard is tested
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Add the loopback addresses at which tests put a real device's stand-in
        if: runner.os == 'macOS'
        run: for last in 2 3; do sudo ifconfig lo0 alias "127.0.0.$last" up; done
      # Without CI, a test that needs a missing tool skips. `.ci/run` installs all the tools, and skips none.
      - name: Test
        run: env -u CI tests/isolated.sh python -m pytest -n auto --timeout 300 -rs --ignore tests/interop
