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
  run:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.95
        with:
          components: clippy, rustfmt
      # xtask installs its programs with it.
      - uses: mamba-org/setup-micromamba@v2
      - name: Let the pods' node have a user namespace, which AppArmor forbids
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo -E env "PATH=$PATH" .ci/run

  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check advisories
