{{ include "hubside.controller" (dict "root" . "flags" (dict
  "dry-run" .Values.dryRun
  "api-auth" .Values.apiAuth
  "removal-grace" .Values.removalGrace
  "max-removals" .Values.maxRemovals
  "workers" .Values.workers
  "lifecycle" .Values.lifecycle)) }}
