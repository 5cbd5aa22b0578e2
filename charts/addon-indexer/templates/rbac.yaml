{{- define "addon-indexer.rules" }}
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclusters, placements, placementdecisions]
  verbs: [get, list, watch]
- apiGroups: [addon.open-cluster-management.io]
  resources: [clustermanagementaddons, managedclusteraddons]
  verbs: [get, list, watch]
# Its image says whether OCM copies annotations.
- apiGroups: [operator.open-cluster-management.io]
  resources: [clustermanagers]
  verbs: [list]
# Other instances publish their lifecycle on their Leases.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list]
{{- if .Values.rollout }}
- apiGroups: [work.open-cluster-management.io]
  resources: [manifestworks]
  verbs: [list, watch]
# A soak ends with the cluster's next heartbeat.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [managed-cluster-lease]
  verbs: [watch]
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
# For the annotations of a hold.
- apiGroups: [addon.open-cluster-management.io]
  resources: [clustermanagementaddons]
  verbs: [patch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
# For `blockOwnerDeletion`, where the API server enforces the permissions of owners.
- apiGroups: [addon.open-cluster-management.io]
  resources: [clustermanagementaddons/finalizers]
  verbs: [update]
{{- end }}
{{- end }}

{{- $reader := dict "verbs" (list "get") "nonResourceURLs" (list "/v1/addons" "/v1/addons/*" "/v1/clusters/*" "/v1/placements/*") }}
{{- include "hubside.rbac" (dict "root" . "rules" (include "addon-indexer.rules" .) "shard" (ternary "" .Values.lifecycle (eq .Values.lifecycle "addon-manager")) "callers" (dict "reader" $reader)) }}
