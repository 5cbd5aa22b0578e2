{{- define "hubside.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* At most 55 characters, which leaves a Service room for "-metrics". */}}
{{- define "hubside.fullname" -}}
{{- $name := include "hubside.name" . }}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- .Values.fullnameOverride | default $joined | trunc 55 | trimSuffix "-" }}
{{- end }}

{{- define "hubside.serviceAccountName" -}}
{{- if .Values.serviceAccount.create }}
{{- .Values.serviceAccount.name | default (include "hubside.fullname" .) }}
{{- else }}
{{- required "serviceAccount.name is required when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{- define "hubside.selectorLabels" -}}
app.kubernetes.io/name: {{ include "hubside.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Marks what Prometheus scrapes, and becomes the label `job`, by which the alerts select. */}}
{{- define "hubside.jobLabel" -}}
hubside/job: {{ include "hubside.fullname" . | quote }}
{{- end }}

{{/* Takes root, and more `labels`. Ours win, so that no value can break a selector. */}}
{{- define "hubside.labels" -}}
{{- $root := .root }}
{{- $ours := dict
  "app.kubernetes.io/component" $root.Chart.Annotations.component
  "app.kubernetes.io/part-of" "hubside"
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/managed-by" $root.Release.Service
  "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") }}
{{- $selector := include "hubside.selectorLabels" $root | fromYaml }}
{{- merge $selector $ours (.labels | default dict) ($root.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{/* Takes root, and any of name, suffix, namespace, clusterScoped, labels and annotations. */}}
{{- define "hubside.metadata" -}}
metadata:
  name: {{ .name | default (print (include "hubside.fullname" .root) (.suffix | default "")) | quote }}
  {{- if not .clusterScoped }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "hubside.labels" . | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* The members of a dict that are not empty, as YAML on new lines. */}}
{{- define "hubside.fields" -}}
{{- range $name, $value := . }}
{{- if $value }}
{{ dict $name $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}
