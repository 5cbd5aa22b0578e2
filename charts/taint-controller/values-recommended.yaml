# Install with these values. Once a pod is ready, upgrade with takeOver.enabled=true: until then the stock
# controller overrides the protection.
replicaCount: 2
podDisruptionBudget:
  enabled: true
monitorLeases: true
brakeThreshold: 55%
taintAfter: 30s
untaintAfter: 1m
keepTaints: true
