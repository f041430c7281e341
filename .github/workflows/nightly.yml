# A long search for false accusations against the bundled backends, and for planted bugs that a seed lets through.
name: Nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        backend: [memory, sqlite, postgresql]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install ".[postgresql]"
      - name: Start PostgreSQL
        if: matrix.backend == 'postgresql'
        run: |
          url=$(.ci/postgresql)
          echo "::add-mask::$url"
          echo "STATECERT_POSTGRESQL_URL=$url" >> "$GITHUB_ENV"
      - uses: actions/cache/restore@v5
        with:
          path: corpus
          key: corpus-${{ matrix.backend }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-${{ matrix.backend }}-
      - name: Fuzz
        env:
          BACKEND: ${{ matrix.backend }}
        run: statecert fuzz "$BACKEND" --level strict --time 1h --workers "$(nproc)" --corpus corpus --out out
      - name: Summarise
        if: ${{ !cancelled() }}
        run: cat out/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v5
        if: always()
        with:
          path: corpus
          key: corpus-${{ matrix.backend }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: report-${{ matrix.backend }}
          path: out
          overwrite: true

  selftest:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install .
      - run: statecert selftest --seed "$GITHUB_RUN_NUMBER"
