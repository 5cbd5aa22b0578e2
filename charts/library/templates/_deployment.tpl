{{/*
Takes root, command and flags, and any of env, ports, volumes, mounts, usesToken and autoscaled.
A flag whose value is null or "" is left out.
*/}}
{{- define "hubside.deployment" -}}
{{- $root := .root }}
{{- $values := $root.Values }}
{{- $image := $values.image }}
{{- $selector := include "hubside.selectorLabels" $root | fromYaml }}
{{- $flags := dict "listen" (printf ":%d" (int $values.httpPort)) "log-level" $values.log.level "log-format" $values.log.format }}
{{- range $name, $value := .flags }}{{ $_ := set $flags $name $value }}{{ end }}
{{- $args := list .command }}
{{- range $name, $value := $flags }}
{{- /* toJson, because Helm would print a large number as 1e+06. */}}
{{- $text := ternary (toString $value) (toJson $value) (kindIs "string" $value) }}
{{- if and $text (not (kindIs "invalid" $value)) }}{{ $args = append $args (printf "--%s=%s" $name $text) }}{{ end }}
{{- end }}
{{- with $values.shutdownDelay }}
{{- $seconds := toDate "2006-01-02Z07:00" "1970-01-01Z" | dateModify . | unixEpoch | int }}
{{- /* After the delay, requests in flight get two seconds. */}}
{{- if and $seconds (gt (add $seconds 2) (int64 $values.terminationGracePeriodSeconds)) }}
{{- fail (printf "a shutdownDelay of %s needs a terminationGracePeriodSeconds of %d or more" . (add $seconds 2)) }}
{{- end }}
{{- end }}
{{- $spread := list }}
{{- range $values.topologySpreadConstraints }}
{{- $spread = append $spread (set (deepCopy .) "labelSelector" (.labelSelector | default (dict "matchLabels" $selector))) }}
{{- end }}
{{- $podLabels := merge (include "hubside.jobLabel" $root | fromYaml) ($values.podLabels | default dict) -}}
apiVersion: apps/v1
kind: Deployment
{{ include "hubside.metadata" (dict "root" $root "annotations" $values.deploymentAnnotations) }}
spec:
  {{- if not .autoscaled }}
  replicas: {{ int $values.replicaCount }}
  {{- else }}
  {{- with include "hubside.autoscaledReplicas" $root }}
  replicas: {{ . }}
  {{- end }}
  {{- end }}
  {{- with $values.minReadySeconds }}
  minReadySeconds: {{ int . }}
  {{- end }}
  revisionHistoryLimit: {{ int $values.revisionHistoryLimit }}
  strategy:
    {{- $values.strategy | default (dict "type" "RollingUpdate" "rollingUpdate" (dict "maxSurge" 1 "maxUnavailable" 0)) | toYaml | nindent 4 }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- include "hubside.labels" (dict "root" $root "labels" $podLabels) | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "hubside.serviceAccountName" $root | quote }}
      automountServiceAccountToken: {{ .usesToken | default false }}
      # Service links could be named like the HUBSIDE_ variables that set flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ int $values.terminationGracePeriodSeconds }}
      {{- $pod := pick $values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "securityContext" }}
      {{- $_ := set $pod "topologySpreadConstraints" $spread }}
      {{- $_ := set $pod "volumes" (concat (.volumes | default list) ($values.extraVolumes | default list)) }}
      {{- include "hubside.fields" $pod | trim | nindent 6 }}
      containers:
        - name: {{ $root.Chart.Name }}
          {{- if $image.digest }}
          image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
          {{- else }}
          image: {{ printf "%s:%s" $image.repository ($image.tag | default $root.Chart.AppVersion) | quote }}
          {{- end }}
          imagePullPolicy: {{ $image.pullPolicy }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- $container := pick $values "livenessProbe" "readinessProbe" "resources" }}
          {{- $_ := set $container "lifecycle" $values.containerLifecycle }}
          {{- $_ := set $container "args" (concat $args ($values.extraArgs | default list)) }}
          {{- $_ := set $container "env" (concat (.env | default list) ($values.extraEnv | default list)) }}
          {{- $_ := set $container "ports" (prepend (.ports | default list) (dict "name" "http" "containerPort" (int $values.httpPort))) }}
          {{- $_ := set $container "securityContext" $values.containerSecurityContext }}
          {{- $_ := set $container "volumeMounts" (concat (.mounts | default list) ($values.extraVolumeMounts | default list)) }}
          {{- include "hubside.fields" $container | trim | nindent 10 }}
{{- end }}

{{/*
The running count, because Kubernetes makes a `replicas` that is taken away 1. Empty where it can be left out:
without a Deployment, and once server-side apply has handed the field to the autoscaler.
*/}}
{{- define "hubside.autoscaledReplicas" -}}
{{- with lookup "apps/v1" "Deployment" .Release.Namespace (include "hubside.fullname" .) }}
{{- $isApplied := false }}
{{- $isScaled := false }}
{{- range .metadata.managedFields }}
{{- $isApplied = or $isApplied (eq .operation "Apply") }}
{{- $isScaled = or $isScaled (eq (.subresource | default "") "scale") }}
{{- end }}
{{- if not (and $isApplied $isScaled) }}{{ .spec.replicas }}{{ end }}
{{- end }}
{{- end }}

{{/* A quantity of memory, such as 1.5Gi or 500M, in whole MiB. */}}
{{- define "hubside.mebibytes" -}}
{{- $text := toString . }}
{{- $unit := regexFind "[a-zA-Z]*$" $text }}
{{- $factors := dict "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- divf (mulf (trimSuffix $unit $text) (get $factors $unit | default 1)) 1048576 | int }}
{{- end }}
