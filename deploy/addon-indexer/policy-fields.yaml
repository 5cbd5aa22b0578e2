# Generated from charts/ by `cargo xtask generate`.
namespace:
  - kind: ValidatingAdmissionPolicyBinding
    path: spec/paramRef/namespace
