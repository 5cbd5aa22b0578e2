{{- define "addon-indexer.rules" }}
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclusters, placements, placementdecisions]
  verbs: [get, list, watch]
- apiGroups: [addon.open-cluster-management.io]
  resources: [clustermanagementaddons, managedclusteraddons]
  verbs: [get, list, watch]
{{- if .Values.rollout }}
- apiGroups: [work.open-cluster-management.io]
  resources: [manifestworks]
  verbs: [list, watch]
{{- end }}
{{- if not .Values.dryRun }}
{{- if .Values.rollout }}
- apiGroups: [addon.open-cluster-management.io]
  resources: [clustermanagementaddons/status, managedclusteraddons/status]
  verbs: [patch]
{{- end }}
- apiGroups: [addon.open-cluster-management.io]
  resources: [managedclusteraddons]
  verbs: [create, patch, delete]
# For `blockOwnerDeletion`, where the API server enforces the permissions of owners.
- apiGroups: [addon.open-cluster-management.io]
  resources: [clustermanagementaddons/finalizers]
  verbs: [update]
{{- end }}
{{- end }}

{{- $reader := dict "verbs" (list "get") "nonResourceURLs" (list "/v1/addons" "/v1/addons/*" "/v1/clusters/*" "/v1/placements/*") }}
{{- include "hubside.rbac" (dict "root" . "rules" (include "addon-indexer.rules" .) "shard" .Values.lifecycle "callers" (dict "reader" $reader)) }}
