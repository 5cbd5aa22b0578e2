# What cannot be a default, because it depends on your cluster. docs/performance.md says how memory grows.
resources:
  limits: {memory: 512Mi}
# Where a quota keeps this class for kube-system, as on GKE, name one of your own.
priorityClassName: system-cluster-critical
serviceMonitor: {enabled: auto}
prometheusRule: {enabled: auto}
