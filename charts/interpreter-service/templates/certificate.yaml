{{- if not (include "hubside.servesTls" .) }}{{ fail "the webhook needs a certificate: certificate.mode cannot be none" }}{{ end }}
{{- if ne .Values.certificate.mode "existing" }}
{{- $names := include "hubside.certificate.names" . | fromYaml }}
{{- $called := (include "interpreter-service.url" . | urlParse).hostname }}
{{- $wildcard := regexReplaceAll "^[^.]+" $called "*" }}
{{- if not (or (has $called (concat $names.dnsNames $names.ipAddresses)) (has $wildcard $names.dnsNames)) }}
{{- fail (printf "add %s, the host of webhookUrl, to certificate.extraDnsNames or certificate.extraIpAddresses" $called) }}
{{- end }}
{{- end }}
{{- include "hubside.certificate" . }}
