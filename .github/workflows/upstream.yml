# Finds out what the next releases of the MCP SDKs, OpenTelemetry and the rest would break.
name: Newest upstream

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  newest:
    strategy:
      fail-fast: false
      matrix:
        prerelease: [if-necessary-or-explicit, allow]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      # Nothing is locked or cached, so every environment gets the newest that this allows.
      UV_PRERELEASE: ${{ matrix.prerelease }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.x"
      - run: make --keep-going test test-slow test-sdks
      - name: The versions that were tested
        if: always()
        run: .cache/uv/bin/uv pip freeze --python .venv
