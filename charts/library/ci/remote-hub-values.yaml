kubeconfig: {secretName: hub, key: config, context: east}
leaderElection: {enabled: false}
rbac: {create: false}
