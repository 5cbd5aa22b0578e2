{{- define "scheduler-watcher.alerts" }}
{{- $ours := include "hubside.series" . }}
{{- include "hubside.alerts.controller" . }}
- alert: HubsidePlacementsWaiting
  expr: >-
    max(hubside_watcher_queue_oldest_waiting_seconds{ {{- $ours -}} }) > 300
    and on() max(max_over_time(hubside_watcher_claims_total{ {{- $ours -}} }[7d])) > 0
  for: 5m
  severity: warning
  summary: has placements that no consumer claims.
- alert: HubsidePlacementsStuck
  expr: max by (cause) (hubside_watcher_stuck_placements{ {{- $ours -}} ,cause!="awaits-approval"}) > 0
  for: 15m
  severity: warning
  summary: sees {{ "{{ $value }}" }} placements that are stuck, with the cause {{ "{{ $labels.cause }}" }}.
- alert: HubsideClaimsFailing
  expr: >-
    sum(rate(hubside_watcher_claim_retries_total{ {{- $ours -}} }[10m]) + rate(hubside_watcher_claim_expiries_total{ {{- $ours -}} }[10m]))
    / sum(rate(hubside_watcher_claims_total{ {{- $ours -}} }[10m])) > 0.1
  for: 15m
  severity: warning
  summary: sees more than 10% of its claims fail or expire.
{{- end }}

{{- include "hubside.prometheusRule" (dict "root" . "alerts" (include "scheduler-watcher.alerts" .)) }}
