# The checks that take long, or that an ordinary change cannot break. A release must pass them too.
name: Weekly

on:
  workflow_call:
  workflow_dispatch:
  schedule:
    - cron: "47 4 * * 1"

permissions:
  contents: read

jobs:
  xtask:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        task:
          - verify --weekly
          - chaos --seeds 30
          - demo --release
    steps:
      - uses: actions/checkout@v4
        with:
          # Cargo cannot install from a shallow repository.
          fetch-depth: 0
      - uses: dtolnay/rust-toolchain@1.95
      # xtask installs its programs with it.
      - uses: mamba-org/setup-micromamba@v2
      - run: cargo xtask ${{ matrix.task }}

  upgrade:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: dtolnay/rust-toolchain@1.95
      - uses: mamba-org/setup-micromamba@v2
      - name: Let the pods' node have a user namespace, which AppArmor forbids
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo .ci/packages
      - name: Upgrade from the last tag, or from release 0.2.0 while there is none
        run: sudo -E env "PATH=$PATH" cargo xtask upgrade "$(git describe --tags --abbrev=0 HEAD^ || echo f9e69a6)"
