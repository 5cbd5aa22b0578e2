# Manages only the add-ons that are handed over to it, and guards them against a mass removal.
lifecycle: hubside
maxRemovals: 20
keepOffline: true
replicaCount: 2
