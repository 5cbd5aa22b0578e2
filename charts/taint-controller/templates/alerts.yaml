{{- $alerts := include "hubside.alerts.writer" (dict "root" . "prefix" "hubside_taint") }}
{{- include "hubside.prometheusRule" (dict "root" . "alerts" $alerts) }}
