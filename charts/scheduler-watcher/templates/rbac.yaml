{{- define "scheduler-watcher.rules" }}
- apiGroups: [cluster.kubernetes-fleet.io]
  resources: [memberclusters]
  verbs: [get, list, watch]
- apiGroups: [placement.kubernetes-fleet.io]
  resources: [clusterresourceplacements, resourceplacements]
  verbs: [get, list, watch]
{{- if .Values.watchBindings }}
- apiGroups: [placement.kubernetes-fleet.io]
  resources: [clusterresourcebindings, resourcebindings, clusterstagedupdateruns, stagedupdateruns]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{- $callers := dict
  "reader" (dict "verbs" (list "get") "nonResourceURLs" (list "/v1/changes" "/v1/queue"))
  "consumer" (dict "verbs" (list "post") "nonResourceURLs" (list "/v1/claims" "/v1/claims/*" "/v1/queue")) }}
{{- include "hubside.rbac" (dict "root" . "rules" (include "scheduler-watcher.rules" .) "callers" $callers) }}
