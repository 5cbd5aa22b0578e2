kubeconfig: {secretName: hub, key: config, context: east}
replicaCount: 1
podDisruptionBudget: {enabled: false}
leaderElection: {enabled: false}
rbac: {create: false}
