lifecycle: addon-manager
maxRemovals: none
keepOffline: false
rollout: false
healthSoak: 0s
copyAnnotations: true
