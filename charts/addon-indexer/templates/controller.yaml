{{ include "hubside.controller" (dict "root" . "flags" (dict
  "dry-run" .Values.dryRun
  "api-auth" .Values.apiAuth
  "removal-grace" .Values.removalGrace
  "max-removals" .Values.maxRemovals
  "removal-window" .Values.removalWindow
  "keep-offline" .Values.keepOffline
  "copy-annotations" .Values.copyAnnotations
  "rollout" .Values.rollout
  "health-soak" .Values.healthSoak
  "workers" .Values.workers
  "lifecycle" .Values.lifecycle)) }}
