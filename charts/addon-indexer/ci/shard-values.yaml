lifecycle: hubside
removalGrace: 1s
maxRemovals: 20
workers: 4
removalWindow: 1m
keepOffline: true
copyAnnotations: false
rollout: true
