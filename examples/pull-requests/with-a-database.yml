# Tests a framework's store beside a throwaway PostgreSQL. Copy it to .github/workflows/, and set the values under `env`.
name: statecert

on:
  pull_request:

permissions:
  contents: read

env:
  # The git URL of statecert, with a commit. It is not on PyPI, so a package of that name there is somebody else's.
  STATECERT_SOURCE: git+https://HOST/OWNER/statecert@COMMIT
  # A factory that takes `proxy`, and connects to proxy(os.environ["STATECERT_POSTGRESQL_URL"]).
  TARGET: stores:postgres_saver
  STATECERT_POSTGRESQL_URL: postgresql://postgres:throwaway@127.0.0.1:5432/postgres

jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    services:
      postgres:
        image: postgres:17
        env:
          POSTGRES_PASSWORD: throwaway
        ports:
          - 127.0.0.1:5432:5432
        options: --health-cmd "pg_isready --host 127.0.0.1" --health-interval 2s --health-retries 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # Install your own store here, in place of LangGraph's.
      - run: pip install "statecert[langgraph-checkpoint] @ $STATECERT_SOURCE" langgraph-checkpoint-postgres "psycopg[binary]"
      - name: Run
        run: statecert run "$TARGET" --disposable --durable --seed 1 --out statecert-report
      - name: Summarise
        if: ${{ !cancelled() && hashFiles('statecert-report/summary.md') != '' }}
        run: cat statecert-report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: statecert-report
          path: statecert-report
          overwrite: true
