{{- $flags := dict
  "dry-run" .Values.dryRun
  "monitor-leases" .Values.monitorLeases
  "cluster-selector" (trim .Values.clusterSelector) }}
{{- $flags = merge $flags (include "taint-controller.protection" . | fromYaml) }}
{{- include "hubside.controller" (dict "root" . "flags" $flags) }}
