{{- define "taint-controller.rules" }}
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclusters]
  verbs: [get, list, watch{{ if not .Values.dryRun }}, patch{{ end }}]
{{- if .Values.monitorLeases }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [managed-cluster-lease]
  verbs: [get, list, watch]
{{- end }}
# For `status` and `explain` in the pod, and for the check that the take-over is in force.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [placements]
  verbs: [list]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [list]
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [{{ quote .Values.takeOver.serviceAccount.name }}]
  verbs: [get]
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [{{ include "hubside.fullname" . | quote }}]
  verbs: [get]
{{- if not .Values.dryRun }}
# OCM's webhook puts a cluster without a set into `default` on any patch, and asks whether the writer may.
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclustersets/join]
  resourceNames: [default]
  verbs: [create]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- if .Values.monitorLeases }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [hubside-taint-probe]
  verbs: [patch]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclusters/status]
  verbs: [patch]
{{- end }}
{{- end }}
{{- end }}

{{- include "hubside.rbac" (dict "root" . "rules" (include "taint-controller.rules" .) "shard" (trim .Values.clusterSelector)) }}
