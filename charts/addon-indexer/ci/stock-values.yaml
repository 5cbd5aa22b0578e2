lifecycle: addon-manager
maxRemovals: none
keepOffline: false
rollout: false
copyAnnotations: true
