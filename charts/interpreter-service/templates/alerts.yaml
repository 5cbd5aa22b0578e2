{{- define "interpreter-service.alerts" }}
{{- $ours := include "hubside.series" . }}
- alert: HubsideInterpretationsFailing
  expr: >-
    sum by (kind, operation) (rate(hubside_interpreter_requests_total{ {{- $ours -}} ,result="error"}[5m]))
    / sum by (kind, operation) (rate(hubside_interpreter_requests_total{ {{- $ours -}} }[5m])) > 0.05
  for: 10m
  severity: warning
  summary: fails more than 5% of {{ "{{ $labels.operation }} for {{ $labels.kind }}" }}.
- alert: HubsideWebhookRefusing
  expr: >-
    sum(rate(controller_runtime_webhook_requests_total{ {{- $ours -}} ,code=~"408|413|503"}[5m])) > 0
    or sum(rate(hubside_interpreter_connections_refused_total{ {{- $ours -}} }[5m])) > 0
  for: 10m
  severity: warning
  summary: keeps refusing requests or connections that are past a limit.
- alert: HubsideRegistrationOutOfStep
  expr: min(hubside_interpreter_registration_in_step{ {{- $ours -}} }) == 0
  for: 10m
  severity: warning
  summary: cannot bring its registration with Karmada in step.
- alert: HubsideCustomizationsStale
  expr: max(hubside_interpreter_customizations_stale{ {{- $ours -}} }) > 0
  for: 5m
  severity: critical
  summary: serves its last good scripts, and a new pod would not start.
{{- include "hubside.alerts.certificate" (dict "root" . "prefix" "hubside_interpreter") }}
{{- end }}

{{- include "hubside.prometheusRule" (dict "root" . "alerts" (include "interpreter-service.alerts" .)) }}
