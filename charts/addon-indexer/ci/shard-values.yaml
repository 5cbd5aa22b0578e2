lifecycle: blue
removalGrace: 1s
maxRemovals: 5%
workers: 4
removalWindow: 1m
copyAnnotations: false
admissionPolicies: {stockServiceAccount: addon-manager}
