{{- $name := include "interpreter-service.configMapName" . }}
{{- with .Values.customizations.files }}
---
apiVersion: v1
kind: ConfigMap
{{ include "hubside.metadata" (dict "root" $ "name" $name) }}
immutable: true
data:
  {{- range $name, $text := . }}
  {{ quote $name }}: {{ quote $text }}
  {{- end }}
{{- end }}

{{- /* Earlier scripts stay while a ReplicaSet has pods with them, as it may have to replace one in a stalled rollout. */}}
{{- $fullname := include "hubside.fullname" . }}
{{- $earlier := list }}
{{- range (lookup "apps/v1" "ReplicaSet" .Release.Namespace "").items }}
{{- if and .spec.replicas (eq (dig "metadata" "labels" "hubside/job" "" .) $fullname) }}
{{- range .spec.template.spec.volumes }}
{{- $earlier = append $earlier (dig "configMap" "name" "" .) }}
{{- end }}
{{- end }}
{{- end }}
{{- range without (uniq $earlier) $name "" }}
{{- $found := lookup "v1" "ConfigMap" $.Release.Namespace . }}
{{- if and (hasPrefix (print $fullname "-customizations") .) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found) $.Release.Name) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "hubside.metadata" (dict "root" $ "name" .) }}
{{ pick $found "immutable" "data" | toYaml }}
{{- end }}
{{- end }}
