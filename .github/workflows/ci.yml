name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run
        env:
          TORCH_INDEX: https://download.pytorch.org/whl/cpu

  lowest-versions:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install uv && uv venv
      - name: Install the lowest version that pyproject.toml allows of each dependency
        run: uv pip install --torch-backend cpu --resolution lowest-direct --only-binary ":all:" -r pyproject.toml --extra cluster
      - run: uv pip install --no-deps -e . && uv pip install hypothesis pypdf pytest pytest-xdist selenium
      - run: .venv/bin/pytest -n 2
