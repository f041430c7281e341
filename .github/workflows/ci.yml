name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    # Ubuntu's own Chromium is a snap, so the browser tests run on Debian.
    runs-on: ubuntu-latest
    container:
      image: python:3.11-bookworm
      options: --init
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - uses: dtolnay/rust-toolchain@stable
      - run: .ci/run
