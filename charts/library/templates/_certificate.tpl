{{/* Not empty if the release serves HTTPS. */}}
{{- define "hubside.servesTls" -}}
{{ if ne (dig "mode" "none" (.Values.certificate | default dict)) "none" }}true{{ end }}
{{- end }}

{{- define "hubside.host" -}}
{{ include "hubside.fullname" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "hubside.certificate.secretName" -}}
{{- if eq .Values.certificate.mode "existing" }}
{{- required "certificate.existingSecret is required when certificate.mode is existing" .Values.certificate.existingSecret }}
{{- else if .Values.certificate.existingSecret }}
{{- fail "certificate.existingSecret needs certificate.mode=existing" }}
{{- else }}
{{- include "hubside.fullname" . }}-tls
{{- end }}
{{- end }}

{{/* The dnsNames and ipAddresses of a certificate that we issue, as YAML. */}}
{{- define "hubside.certificate.names" -}}
{{- $host := include "hubside.host" . }}
{{- $names := concat (list $host (print $host ".cluster.local")) .Values.certificate.extraDnsNames | uniq }}
{{- dict "dnsNames" $names "ipAddresses" .Values.certificate.extraIpAddresses | toYaml }}
{{- end }}

{{/* The source of a projected volume that holds only ca.crt, as YAML. */}}
{{- define "hubside.certificate.caSource" -}}
{{- if .Values.certificate.caBundle -}}
configMap: {name: {{ include "hubside.fullname" . }}-ca}
{{- else -}}
secret: {name: {{ include "hubside.certificate.secretName" . | quote }}, items: [{key: ca.crt, path: ca.crt}]}
{{- end }}
{{- end }}

{{/* The certificate's objects in any mode, and the ConfigMap that publishes its CA where Helm knows that. */}}
{{- define "hubside.certificate" -}}
{{- $settings := .Values.certificate }}
{{- $published := $settings.caBundle }}
{{- if eq $settings.mode "generated" }}
{{- if $published }}{{ fail "certificate.caBundle needs certificate.mode=existing or certManager" }}{{ end }}
{{- $ca := include "hubside.certificate.ca" . | fromYaml }}
{{- $published = get $ca "tls.crt" | b64dec }}
---
{{ include "hubside.certificate.generated" (dict "root" . "ca" $ca) }}
{{- else if eq $settings.mode "certManager" }}
---
{{ include "hubside.certificate.certManager" . }}
{{- else if not $published }}
{{- $published = lookup "v1" "Secret" .Release.Namespace $settings.existingSecret | dig "data" "ca.crt" "" | b64dec }}
{{- end }}
{{- with $published }}
---
apiVersion: v1
kind: ConfigMap
{{ include "hubside.metadata" (dict "root" $ "suffix" "-ca") }}
data:
  ca.crt: {{ quote . }}
{{- end }}
{{- end }}

{{/* The data of the generated CA's Secret. It is kept apart and never mounted, so a new certificate needs no new trust. */}}
{{- define "hubside.certificate.ca" -}}
{{- $name := print (include "hubside.fullname" .) "-ca" }}
{{- $ca := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $ca }}
{{- $made := genCA $name 3650 }}
{{- $ca = dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) }}
{{- end }}
{{- toYaml $ca }}
{{- end }}

{{/* Takes root and ca. */}}
{{- define "hubside.certificate.generated" -}}
{{- $name := include "hubside.fullname" .root }}
{{- $names := include "hubside.certificate.names" .root | fromYaml }}
{{- /* For a caller that comes through `kubectl port-forward`. */}}
{{- $addresses := append $names.ipAddresses "127.0.0.1" | uniq }}
{{- $issuedFor := concat $names.dnsNames $addresses | join "," }}
{{- $caCertificate := get .ca "tls.crt" }}
{{- $found := lookup "v1" "Secret" .root.Release.Namespace (print $name "-tls") }}
{{- $serving := $found.data }}
{{- if or (ne (dig "data" "ca.crt" "" $found) $caCertificate) (ne (dig "metadata" "annotations" "hubside/names" "" $found) $issuedFor) }}
{{- $made := genSignedCert $name $addresses $names.dnsNames 1825 (buildCustomCert $caCertificate (get .ca "tls.key")) }}
{{- $serving = dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) "ca.crt" $caCertificate }}
{{- end -}}
apiVersion: v1
kind: Secret
{{ include "hubside.metadata" (dict "root" .root "suffix" "-ca") }}
type: kubernetes.io/tls
data: {{- toYaml .ca | nindent 2 }}
---
apiVersion: v1
kind: Secret
{{ include "hubside.metadata" (dict "root" .root "suffix" "-tls" "annotations" (dict "hubside/names" $issuedFor)) }}
type: kubernetes.io/tls
data: {{- toYaml $serving | nindent 2 }}
{{- end }}

{{- define "hubside.certificate.certManager" -}}
{{- $name := include "hubside.fullname" . -}}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "hubside.metadata" (dict "root" .) }}
spec:
  secretName: {{ include "hubside.certificate.secretName" . | quote }}
  {{- include "hubside.fields" (include "hubside.certificate.names" . | fromYaml) | trim | nindent 2 }}
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{- .Values.certificate.issuerRef | default (dict "kind" "Issuer" "name" (print $name "-ca")) | toYaml | nindent 4 }}
{{- if not .Values.certificate.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "hubside.metadata" (dict "root" . "suffix" "-self-signed") }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "hubside.metadata" (dict "root" . "suffix" "-ca") }}
spec:
  secretName: {{ $name }}-ca
  commonName: {{ $name }}-ca
  isCA: true
  # Long-lived, and with one key: cert-manager cannot update what the callers trust.
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "hubside.metadata" (dict "root" . "suffix" "-ca") }}
spec:
  ca:
    secretName: {{ $name }}-ca
{{- end }}
{{- end }}
