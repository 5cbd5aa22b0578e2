image:
  repository: example/hubside
  tag: "1.2"
  pullPolicy: Always
imagePullSecrets: [{name: pull}]
nameOverride: renamed
commonLabels: {team: fleet}
podLabels: {tier: hub}
podAnnotations: {example.com/note: "two\nlines"}
log: {level: debug, format: json}
httpPort: 9090
serviceAccount:
  name: fleet
  annotations: {example.com/owner: fleet}
strategy: {type: Recreate}
deploymentAnnotations: {example.com/owner: fleet}
minReadySeconds: 5
revisionHistoryLimit: 0
containerLifecycle: {preStop: {httpGet: {path: /healthz, port: http}}}
testImage: example/curl:8
terminationGracePeriodSeconds: 60
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: hub, operator: Exists}]}]
topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}
replicaCount: 3
resources:
  requests: {cpu: 1}
  limits: {memory: 1Gi}
securityContext: {fsGroup: 65532}
containerSecurityContext: {runAsUser: 1000}
livenessProbe: {periodSeconds: 30}
readinessProbe: {periodSeconds: 2}
extraArgs: [--log-level=trace]
extraEnv: [{name: TZ, value: UTC}]
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
serviceMonitor:
  enabled: true
  labels: {release: monitoring}
  interval: 15s
  scrapeTimeout: 5s
  relabelings: [{targetLabel: hub, replacement: east}]
  metricRelabelings: [{action: drop, sourceLabels: [__name__], regex: process_threads}]
prometheusRule:
  enabled: true
  labels: {release: monitoring}
  alertLabels: {team: fleet}
  disabledAlerts: [HubsideRestarting]
  runbookUrl: https://example.com/operations.md
podDisruptionBudget: {enabled: true, minAvailable: 1, unhealthyPodEvictionPolicy: IfHealthyBudget}
networkPolicy:
  enabled: true
  ingress: [{from: [{podSelector: {}}]}]
  egress: [{ports: [{port: 8443}]}]
