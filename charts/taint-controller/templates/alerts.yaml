{{- define "taint-controller.alerts" }}
{{- $ours := include "hubside.series" . }}
{{- include "hubside.alerts.writer" (dict "root" . "prefix" "hubside_taint") }}
- alert: HubsideLeaseUnmarked
  expr: min(hubside_taint_unmarked_expired_leases{ {{- $ours -}} }) > 0
  for: 10m
  severity: warning
  summary: has not marked {{ "{{ $value }}" }} clusters whose Lease has expired.
{{- end }}

{{- include "hubside.prometheusRule" (dict "root" . "alerts" (include "taint-controller.alerts" .)) }}
