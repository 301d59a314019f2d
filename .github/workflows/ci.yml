name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "43 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    # The stack tests take Prometheus from Debian.
    container: python:3.11-bookworm
    timeout-minutes: 90
    env:
      MAMBA_ROOT_PREFIX: /tmp/micromamba
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # The upgrade test runs the first release.
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: .cache/stack
          key: stack-${{ hashFiles('tests/stack/install', 'collector/builder.yaml') }}
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # A change gets the short run. Each night, and on request, everything runs.
      - run: bash .ci/run "$TARGET"
        env:
          TARGET: ${{ (github.event_name == 'push' || github.event_name == 'pull_request') && 'ci' || 'test-all' }}

  # The tests that `make test-windows` runs under Wine, on the real systems.
  systems:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install --editable ".[report]" --requirement tests/windows/requirements.txt
      - run: python -m tests.windows

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    env:
      COMPOSE_FILE: ${{ github.workspace }}/.cache/smoke/docker-compose.yml
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install ".[cost]" pyyaml requests
      - name: Start the stack that the installed package writes
        run: |
          mcp-otel stack init .cache/smoke
          docker compose up --detach --wait --wait-timeout 300
      - run: mcp-otel demo --endpoint http://127.0.0.1:4318 --duration 90
      - name: Query each data source through Grafana
        run: python -m tests.stack.smoke http://127.0.0.1:3000
      - if: failure()
        run: docker compose logs --tail 200
