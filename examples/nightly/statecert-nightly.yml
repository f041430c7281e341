# Copy this file to .github/workflows/, and set the three values under `env`.
name: statecert nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # The git URL of statecert, with a commit; or a path in your repository.
  STATECERT_SOURCE: git+https://HOST/OWNER/statecert@COMMIT
  # A TARGET, or `--` and the command of a stdio adapter. It is split at spaces.
  TARGET: -- python adapter.py
  # GitHub ends a job on its own runners after six hours.
  TIME: 2h

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 350
    strategy:
      fail-fast: false
      matrix:
        # Each shard draws a seed of its own.
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "$STATECERT_SOURCE"
      # Build your adapter here.
      - uses: actions/cache/restore@v5
        with:
          path: corpus
          key: statecert-corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: statecert-corpus-
      - name: Fuzz
        # The verdict is left to the merge, which knows what every shard found.
        run: |
          read -ra target <<< "$TARGET"
          baseline=()
          if [ -f statecert-baseline.toml ]; then baseline=(--baseline statecert-baseline.toml); fi
          statecert fuzz --time "$TIME" --workers "$(nproc)" --corpus corpus "${baseline[@]}" --out out "${target[@]}" ||
            test -f out/report.json
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: |
            out
            corpus
          overwrite: true

  merge:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "$STATECERT_SOURCE"
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      - name: Join the corpora
        run: |
          mkdir -p corpus
          find shards -maxdepth 2 -name corpus -exec cp -R {} . \;
      - uses: actions/cache/save@v5
        with:
          path: corpus
          key: statecert-corpus-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Merge
        run: |
          baseline=()
          if [ -f statecert-baseline.toml ]; then baseline=(--baseline statecert-baseline.toml); fi
          mapfile -t jobs < <(find shards -maxdepth 2 -name out)
          statecert merge "${jobs[@]}" "${baseline[@]}" --out report
      - name: Summarise
        if: ${{ !cancelled() }}
        run: cat report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report
          overwrite: true
      - name: Fail if a shard was lost
        if: needs.fuzz.result != 'success'
        run: exit 1
