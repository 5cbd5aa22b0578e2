{{- define "interpreter-service.secretName" -}}
{{- if eq .Values.certificate.mode "existing" }}
{{- required "certificate.existingSecret is required when certificate.mode is existing" .Values.certificate.existingSecret }}
{{- else if .Values.certificate.existingSecret }}
{{- fail "certificate.existingSecret needs certificate.mode=existing" }}
{{- else }}
{{- include "hubside.fullname" . }}-tls
{{- end }}
{{- end }}

{{/* Empty if there are no customizations. */}}
{{- define "interpreter-service.configMapName" -}}
{{- $given := .Values.customizations }}
{{- if and $given.files $given.existingConfigMap }}
{{- fail "set customizations.files or customizations.existingConfigMap, not both" }}
{{- else if $given.files }}
{{- include "hubside.fullname" . }}-customizations
{{- else }}
{{- $given.existingConfigMap }}
{{- end }}
{{- end }}

{{- define "interpreter-service.host" -}}
{{ include "hubside.fullname" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* A URL, because Karmada would look a Service up in its own API server, which does not have ours. */}}
{{- define "interpreter-service.url" -}}
{{ .Values.webhookUrl | default (printf "https://%s:%d/interpret" (include "interpreter-service.host" .) (int .Values.service.port)) }}
{{- end }}

{{/* The dnsNames and ipAddresses of a certificate that we issue, as YAML. */}}
{{- define "interpreter-service.names" -}}
{{- $host := include "interpreter-service.host" . }}
{{- $names := concat (list $host (print $host ".cluster.local")) .Values.certificate.extraDnsNames | uniq }}
{{- $addresses := .Values.certificate.extraIpAddresses }}
{{- $called := (include "interpreter-service.url" . | urlParse).hostname }}
{{- $wildcard := regexReplaceAll "^[^.]+" $called "*" }}
{{- if not (or (has $called (concat $names $addresses)) (has $wildcard $names)) }}
{{- fail (printf "add %s, the host of webhookUrl, to certificate.extraDnsNames or certificate.extraIpAddresses" $called) }}
{{- end }}
{{- dict "dnsNames" $names "ipAddresses" $addresses | toYaml }}
{{- end }}

{{/* The value of --fixes. Empty if there are none, also for the values of a release that has no such key. */}}
{{- define "interpreter-service.fixes" -}}
{{ .Values.fixes | default list | join "," }}
{{- end }}
