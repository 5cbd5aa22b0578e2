# Install with these values. Once a pod is ready, upgrade with takeOver.enabled=true: until then the stock
# controller overrides the protection.
monitorLeases: true
brakeThreshold: 55%
taintAfter: 30s
untaintAfter: 1m
keepTaints: true

# What cannot be a default, because it depends on your cluster. docs/performance.md says how memory grows.
resources:
  limits: {memory: 256Mi}
# Where a quota keeps this class for kube-system, as on GKE, name one of your own.
priorityClassName: system-cluster-critical
serviceMonitor: {enabled: auto}
prometheusRule: {enabled: auto}
