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
{{- $role := dict "root" $root "kind" "ClusterRole" "clusterScoped" true "suffix" (print "-" $root.Release.Namespace) -}}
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
{{ include "hubside.metadata" (dict "root" $root "name" (include "hubside.callerRole" (dict "root" $root "role" $suffix)) "clusterScoped" true) }}
rules: {{- list $rule | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- if and (include "hubside.elects" $root) (not $root.Values.kubeconfig.secretName) }}
---
# Helm takes the roles away before the leader stops, so that cannot release its Lease. This hook removes it.
apiVersion: coordination.k8s.io/v1
kind: Lease
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{ include "hubside.metadata" (dict "root" $root "name" (include "hubside.leaseName" .) "namespace" (include "hubside.leaseNamespace" $root) "annotations" $hook) }}
{{- end }}
{{- end }}

{{/* The name of a role for callers. It has the namespace too, if a release of this name in another came first. Takes root and role. */}}
{{- define "hubside.callerRole" -}}
{{- $namespace := .root.Release.Namespace }}
{{- $plain := printf "%s-%s" (include "hubside.fullname" .root) .role }}
{{- $long := printf "%s-%s" $plain $namespace }}
{{- $owner := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" $plain | dig "metadata" "annotations" "meta.helm.sh/release-namespace" $namespace }}
{{- if or (ne $owner $namespace) (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" $long) }}{{ $long }}{{ else }}{{ $plain }}{{ end }}
{{- end }}

{{/* The part of NOTES.txt about /v1/. Takes root and the role's suffix. */}}
{{- define "hubside.callerNotes" -}}
{{- $root := .root }}
{{- $values := $root.Values }}
{{- $name := include "hubside.fullname" $root }}
{{- $kubectl := print "kubectl -n " $root.Release.Namespace }}
{{- if include "hubside.servesTls" $root -}}
/v1/ is at https://{{ include "hubside.host" $root }}:{{ int $values.httpsPort }}. Save its CA for the callers:
{{ if or $values.certificate.caBundle (eq $values.certificate.mode "generated") }}
  {{ $kubectl }} get configmap {{ $name }}-ca -o 'jsonpath={.data.ca\.crt}' > ca.crt
{{- else }}
  {{ $kubectl }} get secret {{ include "hubside.certificate.secretName" $root }} -o 'jsonpath={.data.ca\.crt}' | base64 -d > ca.crt
{{- end }}
{{- else if eq $values.apiAuth "kubernetes" -}}
Without a certificate, /v1/ answers only inside the pod:

  {{ $kubectl }} port-forward deployment/{{ $name }} {{ int $values.httpPort }}
{{- else -}}
/v1/ is at http://{{ include "hubside.host" $root }}:{{ int $values.service.port }}.
{{- end }}
{{ if eq $values.apiAuth "kubernetes" }}
A caller needs a role, and a token for the audience hubside:

  kubectl create clusterrolebinding CALLER-{{ .role }} --clusterrole {{ include "hubside.callerRole" . }} --serviceaccount NAMESPACE:CALLER
  kubectl -n NAMESPACE create token CALLER --audience hubside
{{- else }}
Whoever reaches it may call it.
{{- end }}
{{- end }}
