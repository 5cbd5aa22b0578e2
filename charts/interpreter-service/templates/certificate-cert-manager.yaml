{{- if eq .Values.certificate.mode "certManager" }}
{{- $name := include "hubside.fullname" . -}}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "hubside.metadata" (dict "root" .) }}
spec:
  secretName: {{ include "interpreter-service.secretName" . | quote }}
  {{- include "hubside.fields" (include "interpreter-service.names" . | fromYaml) | trim | nindent 2 }}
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
  # Long-lived, and with one key: cert-manager cannot update the caBundle in Karmada.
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
