{{- define "taint-controller.rules" }}
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclusters]
  verbs: [get, list, watch{{ if not .Values.dryRun }}, patch{{ end }}]
{{- if not .Values.dryRun }}
# OCM's webhook puts a cluster without a set into `default` on any patch, and asks whether the writer may.
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclustersets/join]
  resourceNames: [default]
  verbs: [create]
{{- end }}
{{- if .Values.monitorLeases }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [managed-cluster-lease]
  verbs: [get, list, watch]
{{- if not .Values.dryRun }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclusters/status]
  verbs: [patch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end }}
{{- end }}
{{- end }}

{{- include "hubside.rbac" (dict "root" . "rules" (include "taint-controller.rules" .) "shard" (trim .Values.clusterSelector)) }}
