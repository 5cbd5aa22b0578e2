image:
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
fullnameOverride: a-name-that-is-as-long-as-kubernetes-lets-the-name-of-a-service
serviceAccount: {create: false, name: existing}
podDisruptionBudget: {enabled: true, maxUnavailable: 50%}
