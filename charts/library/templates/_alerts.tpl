{{/* The label matchers for this release's series. */}}
{{- define "hubside.series" -}}
job="{{ include "hubside.fullname" . }}",namespace="{{ .Release.Namespace }}"
{{- end }}

{{/* Takes root, and `alerts`: the YAML of those beyond the common ones. */}}
{{- define "hubside.prometheusRule" -}}
{{- $root := .root }}
{{- $settings := $root.Values.prometheusRule }}
{{- if include "hubside.monitors" (dict "root" $root "kind" "PrometheusRule" "enabled" $settings.enabled) }}
{{- $name := include "hubside.fullname" $root }}
{{- $rules := list }}
{{- range print (include "hubside.alerts.common" $root) "\n" .alerts | fromYamlArray }}
{{- if not (has .alert ($settings.disabledAlerts | default list)) }}
{{- $annotations := dict "summary" (printf "%s/%s %s" $root.Release.Namespace $name .summary) }}
{{- if $settings.runbookUrl }}
{{- $_ := set $annotations "runbook_url" (printf "%s#%s" $settings.runbookUrl (lower .alert)) }}
{{- end }}
{{- $labels := dict "severity" .severity "job" $name "namespace" $root.Release.Namespace }}
{{- $labels = merge (dict) ($settings.alertLabels | default dict) $labels }}
{{- $rules = append $rules (merge (pick . "alert" "expr" "for") (dict "labels" $labels "annotations" $annotations)) }}
{{- end }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "hubside.metadata" (dict "root" $root "labels" $settings.labels) }}
spec:
  groups:
    - name: {{ quote $name }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- end }}

{{- define "hubside.alerts.common" }}
{{- $ours := include "hubside.series" . }}
- alert: HubsideDown
  expr: absent(up{ {{- $ours -}} } == 1)
  for: 5m
  severity: critical
  summary: has no replica that answers.
- alert: HubsideReplicaDown
  expr: up{ {{- $ours -}} } == 0
  for: 15m
  severity: warning
  summary: has a replica that does not answer.
- alert: HubsideRestarting
  expr: changes(process_start_time_seconds{ {{- $ours -}} }[30m]) > 2
  for: 1m
  severity: warning
  summary: keeps restarting.
{{- end }}

{{- define "hubside.alerts.controller" }}
{{- $ours := include "hubside.series" . }}
{{- if include "hubside.elects" . }}
- alert: HubsideNoLeader
  expr: max(leader_election_master_status{ {{- $ours -}} }) == 0
  for: 5m
  severity: critical
  summary: has no leader, so no work is done.
{{- end }}
- alert: HubsideNotReady
  expr: hubside_watch_healthy{ {{- $ours -}} } == 0 and hubside_cache_lists_total{ {{- $ours -}} } == 0
  for: 10m
  severity: warning
  summary: has a replica that is not ready, as it cannot list {{ "{{ $labels.kind }}" }}.
- alert: HubsideWatchFailing
  expr: hubside_watch_healthy{ {{- $ours -}} } == 0 and hubside_cache_lists_total{ {{- $ours -}} } > 0
  for: 5m
  severity: critical
  summary: cannot watch {{ "{{ $labels.kind }}" }}, so its cache is going stale.
- alert: HubsideWatchUnstable
  expr: >-
    increase(hubside_watch_errors_total{ {{- $ours -}} }[10m]) > 5
    and max_over_time(hubside_watch_healthy{ {{- $ours -}} }[10m]) == 1
  for: 15m
  severity: warning
  summary: keeps losing its watch of {{ "{{ $labels.kind }}" }}.
- alert: HubsideHubRequestsFailing
  expr: >-
    sum(rate(rest_client_requests_total{ {{- $ours -}} ,code!~"2..|404|409|410"}[5m]))
    / sum(rate(rest_client_requests_total{ {{- $ours -}} }[5m])) > 0.1
  for: 15m
  severity: warning
  summary: sees more than 10% of its requests to the hub fail.
- alert: HubsideUnreadableObjects
  expr: max by (kind) (hubside_cache_unreadable_objects{ {{- $ours -}} }) > 0
  for: 15m
  severity: warning
  summary: cannot read {{ "{{ $value }} of kind {{ $labels.kind }}" }}.
{{- if include "hubside.servesTls" . }}
{{- include "hubside.alerts.certificate" (dict "root" . "prefix" "hubside") }}
{{- end }}
{{- end }}

{{/* Takes root, and the prefix of the metric for the expiry. */}}
{{- define "hubside.alerts.certificate" }}
{{- $ours := include "hubside.series" .root }}
- alert: HubsideCertificateExpiring
  expr: min({{ .prefix }}_certificate_expiration_timestamp_seconds{ {{- $ours -}} }) - time() < 14 * 86400
  for: 15m
  severity: critical
  summary: serves a certificate that expires within 14 days, or has expired.
- alert: HubsideCertificateUnreadable
  expr: sum(rate(certwatcher_read_certificate_errors_total{ {{- $ours -}} }[5m])) > 0
  for: 10m
  severity: critical
  summary: serves its last good certificate, and a new pod would not start.
{{- end }}

{{/*
For the controllers that write. Takes root, and the prefix of their metrics.
A key that keeps failing is tried only every 20 minutes, hence the long windows.
*/}}
{{- define "hubside.alerts.writer" }}
{{- $ours := include "hubside.series" .root }}
{{- include "hubside.alerts.controller" .root }}
- alert: HubsideWritesFailing
  expr: sum by (action) (rate({{ .prefix }}_writes_total{ {{- $ours -}} ,result="error"}[25m])) > 0
  for: 30m
  severity: warning
  summary: keeps failing to write ({{ "{{ $labels.action }}" }}).
- alert: HubsideReconcilesFailing
  expr: >-
    sum by (controller) (rate(controller_runtime_reconcile_errors_total{ {{- $ours -}} }[25m]))
    / sum by (controller) (rate(controller_runtime_reconcile_total{ {{- $ours -}} }[25m])) > 0.1
  for: 30m
  severity: warning
  summary: fails more than 10% of its reconciles of {{ "{{ $labels.controller }}" }}.
- alert: HubsideConfirmationsFailing
  expr: sum by (result) (rate({{ .prefix }}_confirmations_total{ {{- $ours -}} ,result!="current"}[10m])) > 0
  for: 15m
  severity: warning
  summary: holds back writes, as direct reads do not confirm its cache ({{ "{{ $labels.result }}" }}).
- alert: HubsideQueueNotDraining
  expr: >-
    max by (name) (workqueue_depth{ {{- $ours -}} }) > 0
    or max by (name) (workqueue_longest_running_processor_seconds{ {{- $ours -}} }) > 60
  for: 15m
  severity: warning
  summary: does not get to the end of its queue {{ "{{ $labels.name }}" }}.
{{- end }}
