leaderElection: {namespace: kube-system, leaseDuration: 1m, renewDeadline: 45s, retryPeriod: 5s}
kubeApi: {qps: 0.5, burst: 2000000}
service:
  port: 80
  annotations: {example.com/owner: fleet}
