resources:
  # What each pod is sure to get.
  requests:
    cpu: 50m
    memory: 32Mi
  # What it may use at most. With scripts, memory must hold 64Mi and `lua.workers` times `lua.memoryMib`.
  limits: {}

# Replicas, all of which answer. Ignored with autoscaling.
# @schema {minimum: 0}
replicaCount: 2

autoscaling:
  # Whether to create a HorizontalPodAutoscaler.
  enabled: false
  # The fewest replicas.
  # @schema {minimum: 1}
  minReplicas: 2
  # The most replicas.
  # @schema {minimum: 1}
  maxReplicas: 6
  # The CPU use to aim for, in percent of the request. It is high because the request is small.
  # @schema {minimum: 1}
  targetCPUUtilizationPercentage: 400
  # The autoscaler's `behavior`.
  behavior: {}

kubeconfig:
  # A Secret with a kubeconfig for Karmada's API server. With it, the webhook keeps itself registered.
  secretName: ""
  # The kubeconfig's key in that Secret.
  key: kubeconfig
  # The context, if not the current one.
  context: ""

registration:
  # The name of the webhook's configuration in Karmada.
  # @schema {minLength: 1, maxLength: 63}
  name: hubside
  # The namespace in Karmada that holds a Lease for each replica.
  # @schema {minLength: 1}
  leaseNamespace: karmada-system
  # How long Karmada waits for an answer, up to 30s.
  # @duration
  timeout: 10s
  # Whether to register the scripts for Secret, which makes Karmada send every propagated Secret.
  includeSecrets: false

# Whether `helm uninstall` first removes the registration. It needs the kubeconfig.
unregisterOnUninstall: true

# `all`, `none`, or names from `interpreter-service fixes`. `[all, -NAME]` leaves one out.
# @schema {type: [array, string], items: {type: string, pattern: "^[a-z-]+$"}, pattern: "^[a-z,-]*$"}
fixes: [all]

customizations:
  # Files of ResourceInterpreterCustomizations: the text, by file name. An edit replaces the pods.
  # @schema {propertyNames: {pattern: "^[-_a-zA-Z0-9][-._a-zA-Z0-9]*[.](json|yaml|yml)$"}, additionalProperties: {type: string}}
  files: {}
  # A ConfigMap of such files, in place of `files`.
  existingConfigMap: ""

# The address that Karmada calls, if not the Service's name in this cluster.
# @schema {pattern: "^(https://[^\\s?#@]+)?$"}
webhookUrl: ""
# The container's port for the webhook. Private GKE clusters let 10250 through.
# @schema {minimum: 1, maximum: 65535}
webhookPort: 9443

service:
  # The type of the webhook's Service. Metrics have their own, which stays inside the cluster.
  # @schema {enum: [ClusterIP, NodePort, LoadBalancer]}
  type: ClusterIP
  # Its port.
  # @schema {minimum: 1, maximum: 65535}
  port: 443
  # Its port on the nodes, if Kubernetes should not choose.
  # @schema {type: [integer, "null"]}
  nodePort: null
  # Its annotations.
  annotations: {}
  # The networks that a load balancer lets in. The webhook does not authenticate callers.
  loadBalancerSourceRanges: []

# Threads that serve connections and run native handlers.
# @schema {minimum: 1, maximum: 256}
threads: 1
# The largest request.
# @schema {minimum: 1, maximum: 1073741824}
maxBodyBytes: 16777216
# Open webhook connections.
# @schema {minimum: 1}
maxConnections: 1024
# How long a client may take for the handshake, to start its first request, and for a body.
# @duration
readTimeout: 10s
# How long a connection stays open after its last request.
# @duration
idleTimeout: 2m

lua:
  # Scripts that may run at once.
  # @schema {minimum: 1, maximum: 65535}
  workers: 4
  # Requests that may wait for a worker.
  # @schema {minimum: 0, maximum: 65535}
  backlog: 256
  # Time for one call of a script.
  # @duration
  timeout: 1s
  # Memory for one call of a script, in MiB.
  # @schema {minimum: 1, maximum: 65535}
  memoryMib: 64

networkPolicy:
  # Whether to create a NetworkPolicy.
  enabled: false
  # What may come in. Add `from` to narrow it.
  ingress:
    - ports: [{port: webhook}, {port: http}]
  # What may go out. With a kubeconfig, the webhook calls Karmada's API server, and else nothing.
  egress: []

# The rest is copied from charts/library/values by `cargo xtask generate`.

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

image:
  # The image. None is published: build one, push it, and name it here.
  # @schema {minLength: 1}
  repository: hubside-interpreter-service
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
