# Generated from charts/ by `cargo xtask generate`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hubside
resources:
  - manifests.yaml
images:
  - name: hubside-interpreter-service
    newTag: "0.3.0"
