certificate:
  mode: certManager
  issuerRef: {kind: ClusterIssuer, name: fleet}
