# Copy this file to .github/workflows/, and set the two values under `env`.
name: statecert

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: statecert-${{ github.ref }}
  cancel-in-progress: true

env:
  # The git URL of statecert, with a commit. It is not on PyPI, so a package of that name there is somebody else's.
  STATECERT_SOURCE: git+https://HOST/OWNER/statecert@COMMIT
  # Any options, then a TARGET, or `--` and the command of a stdio adapter. It is split at spaces.
  TARGET: -- python adapter.py

jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "$STATECERT_SOURCE"
      # Build your adapter here.
      - name: Run
        # The seed is fixed, so that an old bug does not turn up in an unrelated change. The nightly job tries others.
        run: |
          read -ra target <<< "$TARGET"
          baseline=()
          if [ -f statecert-baseline.toml ]; then baseline=(--baseline statecert-baseline.toml); fi
          statecert run --seed 1 "${baseline[@]}" --out statecert-report "${target[@]}"
      - name: Summarise
        if: ${{ !cancelled() && hashFiles('statecert-report/summary.md') != '' }}
        run: cat statecert-report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: mikepenz/action-junit-report@v6
        if: ${{ !cancelled() }}
        with:
          report_paths: statecert-report/junit.xml
          check_name: statecert
          # A check of its own would need a token that can write, which a pull request from a fork does not get.
          annotate_only: true
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: statecert-report
          path: statecert-report
          overwrite: true
