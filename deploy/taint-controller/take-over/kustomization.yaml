# Generated from charts/ by `cargo xtask generate`.
# Apply ../recommended first, and this only once its pods are ready. Needs Kubernetes 1.30.
# To give the job back to the stock controllers: kubectl delete -f policy.yaml
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../recommended
  - policy.yaml
