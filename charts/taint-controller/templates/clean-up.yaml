{{- /*
At an uninstall, the departing pods take our taint off the clusters that they hold. A hook could not: it would
block the uninstall when the image cannot start. So this role and the account outlast the release, and the pods
delete the binding when they are done.
*/}}
{{- define "taint-controller.cleansUp" -}}
{{ if and .Values.rbac.create (not .Values.dryRun) (not .Values.kubeconfig.secretName) }}true{{ end }}
{{- end }}

{{- define "taint-controller.cleanUpMetadata" -}}
{{ include "hubside.keptMetadata" (dict "root" . "suffix" "clean-up") }}
{{- end }}

{{- if include "taint-controller.cleansUp" . }}
{{- $metadata := include "taint-controller.cleanUpMetadata" . }}
{{- $name := ($metadata | fromYaml).metadata.name -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ $metadata }}
rules:
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [list, patch]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [{{ include "hubside.fullname" . | quote }}]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [{{ quote $name }}]
    verbs: [get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ $metadata }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "hubside.serviceAccountName" . | quote }}
    namespace: {{ quote .Release.Namespace }}
---
# This hook removes the Lease with which the leader probes the hub.
apiVersion: coordination.k8s.io/v1
kind: Lease
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{ include "hubside.metadata" (dict "root" . "name" "hubside-taint-probe" "namespace" (include "hubside.leaseNamespace" .) "annotations" $hook) }}
{{- end }}
