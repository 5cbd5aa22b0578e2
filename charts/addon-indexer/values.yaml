resources:
  # What each pod is sure to get.
  requests:
    cpu: 10m
    memory: 48Mi
  # What it may use at most. Memory grows with the fleet.
  limits: {}

# How long an installation must be unwanted before it is removed. It must outlast a failover of OCM's placement
# controller.
# @duration
removalGrace: 5m
# Hold an add-on's removals when the recent and the waiting ones are more than this. A share of its installations
# is at least 1 and at most 50. With `none`, nothing is ever held.
# @schema {type: [integer, string], minimum: 0, pattern: "^(none|[0-9]+|(100|[0-9]?[0-9])%)$"}
maxRemovals: 20%
# How long a removal counts as recent.
# @duration
removalWindow: 10m
# Remove no installation from a cluster that is offline or drained.
keepOffline: true
# Copy a cluster's add-on annotations to its installations. With null, only if the hub's OCM does, from 1.3 on.
# @schema {type: [boolean, "null"]}
copyAnnotations: null
# Roll out the add-ons' configs and report their progress. This lets it write their status, and read all
# ManifestWorks, which may hold Secrets.
rollout: true
# The least time for which an agent that reports its health must stay healthy with a new config.
# @duration
healthSoak: 30s
# Manage the add-ons whose lifecycle annotation has this value. `addon-manager` is for a hub whose stock manager is
# off, and also takes the add-ons without the annotation. Each value has its own Lease.
# @schema {minLength: 1, not: {const: self}}
lifecycle: hubside
admissionPolicies:
  # Refuse a hand-back during a hold, and keep OCM from erasing an installation's Helm values. Left out before
  # Kubernetes 1.30, in a dry run and for a remote hub.
  enabled: true
  # The ServiceAccount of OCM's add-on manager, in any namespace.
  # @schema {minLength: 1}
  stockServiceAccount: addon-manager-controller-sa
# Writes that may be under way at once.
# @schema {minimum: 1, maximum: 1024}
workers: 16

# The rest is copied from charts/library/values by `cargo xtask generate`.

# Log each write and make none. The role is then read-only, and no Lease is taken.
dryRun: false

# How callers of `/v1/` are checked. With `none`, whoever reaches the port may call.
# @schema {enum: [kubernetes, none]}
apiAuth: kubernetes
# The port for `/v1/` over HTTPS, of the container and of the Service.
# @schema {minimum: 1, maximum: 65535}
httpsPort: 8443

certificate:
  # Who makes the serving certificate. `helm template` makes a new `generated` one each time.
  # With `none`, which the webhook refuses, `/v1/` takes tokens only from inside the pod.
  # @schema {enum: [generated, certManager, existing, none]}
  mode: generated
  # More DNS names for a certificate that the chart or cert-manager issues.
  # @schema {items: {type: string, minLength: 1}}
  extraDnsNames: []
  # More IP addresses for it.
  # @schema {items: {type: string, minLength: 1}}
  extraIpAddresses: []
  # For `certManager`: your own issuer, in place of a CA for this release.
  issuerRef: {}
  # For `existing`: the Secret with `tls.crt` and `tls.key`.
  existingSecret: ""
  # The CA that callers should trust, as PEM, if the Secret has no `ca.crt`.
  # @schema {pattern: "^$|-----BEGIN CERTIFICATE-----", not: {pattern: PRIVATE KEY}}
  caBundle: ""

# How often the certificate and other mounted files are read again.
# @duration
reloadInterval: 10s
# How long a pod keeps serving after SIGTERM, so that clients can move to another.
# @duration
shutdownDelay: 5s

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

image:
  # The image. None is published: build one, push it, and name it here.
  # @schema {minLength: 1}
  repository: hubside-addon-indexer
  # The tag, if not the chart's appVersion.
  tag: ""
  # A digest, which takes the place of the tag.
  # @schema {pattern: "^(sha256:[0-9a-f]{64})?$"}
  digest: ""
  # When a node pulls the image.
  # @schema {enum: [Always, IfNotPresent, Never]}
  pullPolicy: IfNotPresent
# Secrets for a private registry, each as `{name: NAME}`.
imagePullSecrets: []

# Replaces the chart's name in names and labels.
nameOverride: ""
# Replaces the whole name of the objects.
fullnameOverride: ""
# Labels for every object.
commonLabels: {}
# Labels for the pods.
podLabels: {}
# Annotations for the pods.
podAnnotations: {}
# Annotations for the Deployment.
deploymentAnnotations: {}

log:
  # The least severe level to log.
  # @schema {enum: [error, warn, info, debug, trace]}
  level: info
  # How each line is written.
  # @schema {enum: [text, json]}
  format: text

# The container's port for metrics and probes.
# @schema {minimum: 1, maximum: 65535}
httpPort: 8080

serviceAccount:
  # Whether to create the ServiceAccount.
  create: true
  # Its name, if not that of the other objects. Required when it is not created.
  name: ""
  # Its annotations.
  annotations: {}

# How the Deployment replaces pods. If empty, an old pod stops only when a new one is ready.
strategy: {}
# Seconds for which a new pod must stay ready before the rollout goes on.
# @schema {minimum: 0}
minReadySeconds: 0
# Old ReplicaSets to keep.
# @schema {minimum: 0}
revisionHistoryLimit: 10
# The container's `postStart` and `preStop` hooks. The image has no shell.
containerLifecycle: {}
# Seconds from SIGTERM to SIGKILL.
# @schema {minimum: 0}
terminationGracePeriodSeconds: 30
# The pods' PriorityClass.
priorityClassName: ""
# Labels that a node must have.
nodeSelector: {}
# The pods' tolerations.
tolerations: []
# The pods' affinity.
affinity: {}
# How the pods are spread. A constraint without a `labelSelector` gets this release's.
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]

# The pods' security context. The image's user is 65532.
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
# The container's security context.
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Fails only for what a restart cures.
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
  failureThreshold: 6
# Passes once the service can work, on a standby too.
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 5

# More arguments. They come last, and so win, but permissions and alerts do not follow them.
# @schema {items: {type: string}}
extraArgs: []
# More environment variables.
extraEnv: []
# More volumes.
extraVolumes: []
# More mounts.
extraVolumeMounts: []

# The image for `helm test`, which needs sh and curl.
testImage: curlimages/curl:8.11.1

serviceMonitor:
  # Whether to create a ServiceMonitor. `auto` does where the Prometheus operator's CRD exists.
  # @schema {type: [boolean, string], enum: [true, false, auto]}
  enabled: false
  # Its labels. kube-prometheus-stack selects by `release`.
  labels: {}
  # How often to scrape, if not Prometheus' default.
  interval: ""
  # How long a scrape may take, if not Prometheus' default.
  scrapeTimeout: ""
  # Relabelings of the target. The alerts need `job` and `namespace` left as they are.
  relabelings: []
  # Relabelings of the samples.
  metricRelabelings: []

prometheusRule:
  # Whether to create a PrometheusRule with the alerts. `auto` does where its CRD exists.
  # @schema {type: [boolean, string], enum: [true, false, auto]}
  enabled: false
  # Its labels. kube-prometheus-stack selects by `release`.
  labels: {}
  # Labels for every alert.
  alertLabels: {}
  # The names of alerts to leave out.
  # @schema {items: {type: string}}
  disabledAlerts: []
  # Where you serve `docs/operations.md`. Each alert then links to its section.
  runbookUrl: ""

podDisruptionBudget:
  # Whether to create a PodDisruptionBudget.
  enabled: true
  # Pods that must stay, as a number or a percentage. With one replica, 1 blocks node drains.
  # @schema {type: [integer, string, "null"]}
  minAvailable: null
  # Pods that may go. Set one of the two at most; with neither, this is 1.
  # @schema {type: [integer, string, "null"]}
  maxUnavailable: null
  # Whether a pod that is not ready may always be evicted.
  # @schema {enum: [AlwaysAllow, IfHealthyBudget]}
  unhealthyPodEvictionPolicy: AlwaysAllow
