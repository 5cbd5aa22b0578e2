{{- define "addon-indexer.alerts" }}
{{- include "hubside.alerts.writer" (dict "root" . "prefix" "hubside_addon") }}
- alert: HubsideRemovalsHeld
  expr: max(hubside_addon_removals_held{ {{- include "hubside.series" . -}} }) > 0
  for: 5m
  severity: warning
  summary: holds removals that need an approval.
- alert: HubsideRolloutHalted
  expr: max(hubside_addon_rollouts{ {{- include "hubside.series" . -}} ,state=~"halted|undone"}) > 0
  for: 5m
  severity: warning
  summary: has halted or undone a rollout of configs.
- alert: HubsideRolloutStalled
  expr: max(hubside_addon_rollouts{ {{- include "hubside.series" . -}} ,state="stalled"}) > 0
  for: 15m
  severity: warning
  summary: has a rollout of configs in which no cluster moves.
- alert: HubsideSecondAddonManager
  expr: sum(increase(hubside_addon_foreign_writes_total{ {{- include "hubside.series" . -}} }[30m])) > 3
  for: 5m
  severity: warning
  summary: sees another manager write the status of its add-ons.
{{- end }}

{{- include "hubside.prometheusRule" (dict "root" . "alerts" (include "addon-indexer.alerts" .)) }}
