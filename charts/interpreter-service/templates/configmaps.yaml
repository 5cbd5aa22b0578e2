{{- with .Values.customizations.files }}
---
apiVersion: v1
kind: ConfigMap
{{ include "hubside.metadata" (dict "root" $ "suffix" "-customizations") }}
data:
  {{- range $name, $text := . }}
  {{ quote $name }}: {{ quote $text }}
  {{- end }}
{{- end }}
{{- with .Values.certificate.caBundle }}
---
apiVersion: v1
kind: ConfigMap
{{ include "hubside.metadata" (dict "root" $ "suffix" "-ca") }}
data:
  ca.crt: {{ quote . }}
{{- end }}
