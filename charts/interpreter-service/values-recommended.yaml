# The set-up that docs/interpreter-service.md recommends.
fixes: [all]
# Karmada has no fallback, so a node drain must leave one replica.
podDisruptionBudget:
  enabled: true
