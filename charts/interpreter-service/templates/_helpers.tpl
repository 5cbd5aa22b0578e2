{{/* Empty if there are no customizations. Ours is named by its content, so that an edit replaces the pods. */}}
{{- define "interpreter-service.configMapName" -}}
{{- $given := .Values.customizations }}
{{- if and $given.files $given.existingConfigMap }}
{{- fail "set customizations.files or customizations.existingConfigMap, not both" }}
{{- else if $given.files }}
{{- include "hubside.fullname" . }}-customizations-{{ toJson $given.files | sha256sum | trunc 10 }}
{{- else }}
{{- $given.existingConfigMap }}
{{- end }}
{{- end }}

{{/* A URL, because Karmada would look a Service up in its own API server, which does not have ours. */}}
{{- define "interpreter-service.url" -}}
{{ .Values.webhookUrl | default (printf "https://%s:%d/interpret" (include "hubside.host" .) (int .Values.service.port)) }}
{{- end }}

{{/* The value of --fixes. Empty if there are none, also for the values of a release that has no such key. */}}
{{- define "interpreter-service.fixes" -}}
{{ .Values.fixes | default list | join "," }}
{{- end }}

{{- define "interpreter-service.caFile" -}}
/etc/hubside/{{ if .Values.certificate.caBundle }}ca{{ else }}tls{{ end }}/ca.crt
{{- end }}

{{/* The flags that `serve` and `unregister` share, as YAML. */}}
{{- define "interpreter-service.karmadaFlags" -}}
{{- $registration := .Values.registration }}
{{- dict "kubeconfig" (include "hubside.kubeconfigPath" .) "context" .Values.kubeconfig.context
  "name" $registration.name "lease-namespace" $registration.leaseNamespace | toYaml }}
{{- end }}
