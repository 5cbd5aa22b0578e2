{{- $flags := dict
  "dry-run" .Values.dryRun
  "monitor-leases" .Values.monitorLeases
  "cluster-selector" (trim .Values.clusterSelector)
  "brake-threshold" (ternary .Values.brakeThreshold "" .Values.monitorLeases | default "none")
  "taint-after" .Values.taintAfter
  "untaint-after" .Values.untaintAfter
  "keep-taints" .Values.keepTaints }}
{{- $root := deepCopy .Values | set (omit . "Values") "Values" }}

{{- /* So the Deployment is Available exactly while one replica is ready, which the take-over's policy goes by. */}}
{{- $rollingUpdate := dict "maxSurge" 1 "maxUnavailable" (max 0 (sub (int .Values.replicaCount) 1)) }}
{{- $_ := set $root.Values "strategy" (.Values.strategy | default (dict "type" "RollingUpdate" "rollingUpdate" $rollingUpdate)) }}

{{- if include "taint-controller.cleansUp" . }}
{{- $namespace := ternary "$(LEASE_NAMESPACE)" .Release.Namespace (empty .Values.leaderElection.namespace) }}
{{- $_ := set $flags "deployment" (printf "%s/%s" $namespace (include "hubside.fullname" .)) }}
{{- $_ := set $flags "clean-up-binding" (include "taint-controller.cleanUpMetadata" . | fromYaml).metadata.name }}
{{- $_ := set $root.Values.serviceAccount "labels" (dict "hubside.io/keep" "true") }}
{{- $_ := set $root.Values.serviceAccount "annotations" (merge (include "hubside.keepAnnotations" . | fromYaml) (.Values.serviceAccount.annotations | default dict)) }}
{{- end }}
{{- include "hubside.controller" (dict "root" $root "flags" $flags) }}
