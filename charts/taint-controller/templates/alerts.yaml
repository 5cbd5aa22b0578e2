{{- define "taint-controller.alerts" }}
{{- $ours := include "hubside.series" . }}
{{- include "hubside.alerts.writer" (dict "root" . "prefix" "hubside_taint") }}
- alert: HubsideLeaseUnmarked
  expr: min(hubside_taint_unmarked_expired_leases{ {{- $ours -}} }) > 0
  for: 10m
  severity: warning
  summary: has not marked {{ "{{ $value }}" }} clusters whose Lease has expired.
- alert: HubsideBrakeEngaged
  expr: max(hubside_taint_brake_engaged{ {{- $ours -}} }) == 1
  for: 1m
  severity: critical
  summary: holds back taints, as most clusters are silent.
- alert: HubsideProtectionOverridden
  expr: sum(increase(hubside_taint_overrides_total{ {{- $ours -}} }[1h])) > 0
  for: 1m
  severity: warning
  summary: sees another writer make the taint changes that it holds back.
{{- end }}

{{- include "hubside.prometheusRule" (dict "root" . "alerts" (include "taint-controller.alerts" .)) }}
