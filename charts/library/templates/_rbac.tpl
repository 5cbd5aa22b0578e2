{{/* The name that the binary gives its Lease. Takes root and shard. */}}
{{- define "hubside.leaseName" -}}
hubside-{{ .root.Chart.Name }}
{{- with .shard }}
{{- $words := regexFindAll "[A-Za-z0-9]+" . -1 | join "-" | trunc 24 | trimSuffix "-" | lower }}
{{- with $words }}-{{ . }}{{ end }}-{{ sha256sum . | trunc 8 }}
{{- end }}
{{- end }}

{{/* Takes root, kind (Role or ClusterRole), and what hubside.metadata takes. */}}
{{- define "hubside.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
{{ include "hubside.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ (include "hubside.metadata" . | fromYaml).metadata.name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "hubside.serviceAccountName" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{/* Takes root, the service's own rules as YAML, and any of shard and callers (rules by the role's suffix). */}}
{{- define "hubside.rbac" -}}
{{- $root := .root }}
{{- if $root.Values.rbac.create }}
{{- $reviews := eq ($root.Values.apiAuth | default "") "kubernetes" }}
{{- $role := dict "root" $root "kind" "ClusterRole" "clusterScoped" true -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "hubside.metadata" $role }}
rules:
  {{- trim .rules | nindent 2 }}
  {{- if $reviews }}
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- end }}
---
{{ include "hubside.binding" $role }}

{{- if include "hubside.elects" $root }}
{{- $role := dict "root" $root "kind" "Role" "suffix" "-lease" "namespace" (include "hubside.leaseNamespace" $root) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "hubside.metadata" $role }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "hubside.leaseName" . }}]
    verbs: [get, update]
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
{{ include "hubside.binding" $role }}
{{- end }}

{{- if $reviews }}
{{- range $suffix, $rule := .callers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "hubside.metadata" (dict "root" $root "suffix" (print "-" $suffix) "clusterScoped" true) }}
rules: {{- list $rule | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The part of NOTES.txt about /v1/. Takes root and the role's suffix. */}}
{{- define "hubside.callerNotes" -}}
{{- $name := include "hubside.fullname" .root -}}
/v1/ is at http://{{ $name }}.{{ .root.Release.Namespace }}.svc:{{ int .root.Values.service.port }}.
{{- if eq .root.Values.apiAuth "kubernetes" }} A caller needs a role, and a token for the audience hubside:

  kubectl create clusterrolebinding CALLER-{{ .role }} --clusterrole {{ $name }}-{{ .role }} --serviceaccount NAMESPACE:CALLER
  kubectl -n NAMESPACE create token CALLER --audience hubside
{{- else }} Whoever reaches it may call it.
{{- end }}
{{- end }}
