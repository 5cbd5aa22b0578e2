{{- if eq .Values.certificate.mode "generated" }}
{{- if .Values.certificate.caBundle }}{{ fail "certificate.caBundle needs certificate.mode=existing or certManager" }}{{ end }}
{{- $name := include "hubside.fullname" . }}
{{- $names := include "interpreter-service.names" . | fromYaml }}
{{- $issuedFor := concat $names.dnsNames $names.ipAddresses | join "," }}

{{- /* The CA is kept apart and never mounted, so new names need no new caBundle in Karmada. */}}
{{- $ca := (lookup "v1" "Secret" .Release.Namespace (print $name "-ca")).data }}
{{- if not $ca }}
{{- $made := genCA (print $name "-ca") 3650 }}
{{- $ca = dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) }}
{{- end }}
{{- $caCertificate := get $ca "tls.crt" }}

{{- $found := lookup "v1" "Secret" .Release.Namespace (print $name "-tls") }}
{{- $serving := $found.data }}
{{- if or (ne (dig "data" "ca.crt" "" $found) $caCertificate) (ne (dig "metadata" "annotations" "hubside/names" "" $found) $issuedFor) }}
{{- $made := genSignedCert $name $names.ipAddresses $names.dnsNames 1825 (buildCustomCert $caCertificate (get $ca "tls.key")) }}
{{- $serving = dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) "ca.crt" $caCertificate }}
{{- end -}}
apiVersion: v1
kind: Secret
{{ include "hubside.metadata" (dict "root" . "suffix" "-ca") }}
type: kubernetes.io/tls
data: {{- toYaml $ca | nindent 2 }}
---
apiVersion: v1
kind: Secret
{{ include "hubside.metadata" (dict "root" . "suffix" "-tls" "annotations" (dict "hubside/names" $issuedFor)) }}
type: kubernetes.io/tls
data: {{- toYaml $serving | nindent 2 }}
{{- end }}
