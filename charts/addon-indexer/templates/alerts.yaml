{{- define "addon-indexer.alerts" }}
{{- include "hubside.alerts.writer" (dict "root" . "prefix" "hubside_addon") }}
- alert: HubsideRemovalsHeld
  expr: max(hubside_addon_removals_held{ {{- include "hubside.series" . -}} }) > 0
  for: 5m
  severity: warning
  summary: holds back removals, as they exceed maxRemovals.
{{- end }}

{{- include "hubside.prometheusRule" (dict "root" . "alerts" (include "addon-indexer.alerts" .)) }}
