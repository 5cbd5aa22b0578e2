version: 2
updates:
  - package-ecosystem: cargo
    directory: /
    schedule: {interval: weekly}
    groups:
      # These must move together.
      kube:
        patterns: [kube, kube-*, k8s-openapi]
      compatible:
        update-types: [minor, patch]
  - package-ecosystem: github-actions
    directory: /
    schedule: {interval: monthly}
    ignore:
      # Its tags are versions of Rust, and it has tags for versions that do not exist yet.
      - dependency-name: dtolnay/rust-toolchain
  - package-ecosystem: docker
    directory: /deploy
    schedule: {interval: monthly}
