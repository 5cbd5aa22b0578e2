name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
  schedule:
    # New advisories come without a commit.
    - cron: "17 4 * * 1"

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  xtask:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        task: [lint, test, verify]
    steps:
      - uses: actions/checkout@v4
        with:
          # verify compares with the released commit.
          fetch-depth: 0
      - uses: dtolnay/rust-toolchain@1.95
        with:
          components: clippy, rustfmt
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.task }}
      # xtask installs its programs with it.
      - uses: mamba-org/setup-micromamba@v2
      - run: cargo xtask ${{ matrix.task }}

  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check advisories
