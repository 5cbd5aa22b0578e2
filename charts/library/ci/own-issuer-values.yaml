certificate:
  mode: certManager
  issuerRef: {kind: ClusterIssuer, name: fleet}
  extraDnsNames: [hubside.example.com]
  extraIpAddresses: [192.0.2.10]
reloadInterval: 1m
shutdownDelay: 10s
