{{ include "hubside.controller" (dict "root" . "flags" (dict
  "dry-run" .Values.dryRun
  "monitor-leases" .Values.monitorLeases
  "cluster-selector" (trim .Values.clusterSelector))) }}
