{{/* Not empty if the replicas hold an election. */}}
{{- define "hubside.elects" -}}
{{ if and .Values.leaderElection.enabled (not .Values.dryRun) }}true{{ end }}
{{- end }}

{{- define "hubside.leaseNamespace" -}}
{{ .Values.leaderElection.namespace | default .Release.Namespace }}
{{- end }}

{{- define "hubside.kubeconfigPath" -}}
{{ if .Values.kubeconfig.secretName }}/etc/hubside/hub/{{ .Values.kubeconfig.key }}{{ end }}
{{- end }}

{{/* The start of a command that asks the hub from one of the pods. Takes root and command. */}}
{{- define "hubside.query" -}}
{{ include "hubside.exec" .root }} {{ .command }}
{{- with include "hubside.kubeconfigPath" .root }} --kubeconfig {{ . }}{{ end }}
{{- with .root.Values.kubeconfig.context }} --context {{ squote . }}{{ end }}
{{- end }}

{{/* A controller's Deployment and what goes with it. Takes root and the service's own flags. */}}
{{- define "hubside.controller" -}}
{{- $root := .root }}
{{- $values := $root.Values }}
{{- $election := $values.leaderElection }}
{{- if and (gt (int $values.replicaCount) 1) (not $election.enabled) (not $values.dryRun) }}
{{- fail "a replicaCount above 1 needs leaderElection.enabled: set replicaCount=1 to run without an election" }}
{{- end }}
{{- $flags := dict
  "kubeconfig" (include "hubside.kubeconfigPath" $root)
  "context" $values.kubeconfig.context
  "kube-api-qps" $values.kubeApi.qps
  "kube-api-burst" $values.kubeApi.burst
  "leader-elect" $election.enabled
  "leader-elect-resource-namespace" ($election.namespace | default "$(LEASE_NAMESPACE)")
  "leader-elect-lease-duration" $election.leaseDuration
  "leader-elect-renew-deadline" $election.renewDeadline
  "leader-elect-retry-period" $election.retryPeriod }}
{{- range $name, $value := .flags }}{{ $_ := set $flags $name $value }}{{ end }}
{{- $pod := dict "root" $root "command" "run" "flags" $flags "usesToken" (not $values.kubeconfig.secretName) }}
{{- if not $election.namespace }}
{{- /* The Lease follows the pod, as its Role does when kustomize moves both. */}}
{{- $_ := set $pod "env" (list (dict "name" "LEASE_NAMESPACE" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.namespace")))) }}
{{- end }}
{{- $secrets := dict }}
{{- with $values.kubeconfig.secretName }}{{ $_ := set $secrets "hub" . }}{{ end }}
{{- $service := dict "root" $root "port" $values.service.port "annotations" $values.service.annotations }}
{{- if $values.apiAuth }}{{ $_ := set $flags "shutdown-delay" $values.shutdownDelay }}{{ end }}
{{- if include "hubside.servesTls" $root }}
{{- $_ := set $secrets "tls" (include "hubside.certificate.secretName" $root) }}
{{- $_ := set $flags "tls-listen" (printf ":%d" (int $values.httpsPort)) }}
{{- $_ := set $flags "tls-cert-file" "/etc/hubside/tls/tls.crt" }}
{{- $_ := set $flags "tls-private-key-file" "/etc/hubside/tls/tls.key" }}
{{- $_ := set $flags "reload-interval" $values.reloadInterval }}
{{- $_ := set $pod "ports" (list (dict "name" "https" "containerPort" (int $values.httpsPort))) }}
{{- $_ := set $service "httpsPort" $values.httpsPort }}
{{- end }}
{{- range $name, $secret := $secrets }}
{{- $_ := set $pod "volumes" (append ($pod.volumes | default list) (dict "name" $name "secret" (dict "secretName" $secret))) }}
{{- $_ := set $pod "mounts" (append ($pod.mounts | default list) (dict "name" $name "mountPath" (print "/etc/hubside/" $name) "readOnly" true)) }}
{{- end }}
{{- include "hubside.deployment" $pod }}
---
{{ include "hubside.common" $service }}
{{- if include "hubside.servesTls" $root }}
{{- include "hubside.certificate" $root }}
{{- end }}
{{- end }}
