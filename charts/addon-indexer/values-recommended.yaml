# Manages only the add-ons that are handed over to it, rolls out their configs, and guards them against a mass removal.
lifecycle: hubside
maxRemovals: 20
keepOffline: true
rollout: true
replicaCount: 2
