# Generated from charts/ by `cargo xtask generate`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hubside
resources:
  - manifests.yaml
configurations:
  - policy-fields.yaml
images:
  - name: hubside-addon-indexer
    newTag: "0.3.0"
