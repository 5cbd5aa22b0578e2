# Replicas. One leads, and the others stand by with full caches.
# @schema {minimum: 0}
replicaCount: 2

leaderElection:
  # Whether a replica works only while it holds a Lease. Required for more than one replica.
  enabled: true
  # The Lease's namespace, if not the release's.
  namespace: ""
  # How long a standby waits for a silent leader.
  # @duration
  leaseDuration: 15s
  # How long a leader may fail to renew before it exits.
  # @duration
  renewDeadline: 10s
  # How often the Lease is renewed or tried.
  # @duration
  retryPeriod: 2s

kubeconfig:
  # A Secret with the hub's kubeconfig, if the pods run in another cluster.
  secretName: ""
  # The kubeconfig's key in that Secret.
  key: kubeconfig
  # The context, if not the current one.
  context: ""

kubeApi:
  # Requests a second to the hub, on average; 0 for no limit.
  # @schema {type: number, minimum: 0}
  qps: 0
  # Requests that may go at once above that rate.
  # @schema {minimum: 1}
  burst: 100

rbac:
  # Whether to create the roles and bindings, with the least that the other values need.
  create: true

service:
  # The Service's port for metrics.
  # @schema {minimum: 1, maximum: 65535}
  port: 8080
  # The Service's annotations.
  annotations: {}

networkPolicy:
  # Whether to create a NetworkPolicy.
  enabled: false
  # What may come in. Add `from` to narrow it.
  ingress:
    - ports: [{port: http}, {port: https}]
  # What may go out: DNS and the hub. Add the hub's port if it is another.
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 443}, {port: 6443}]
