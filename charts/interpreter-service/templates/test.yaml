{{- $object := dict "apiVersion" "apps/v1" "kind" "Deployment" "metadata" (dict "name" "test") "spec" (dict "replicas" 3) }}
{{- $request := dict "uid" "test" "name" "test" "operation" "InterpretReplica" "object" $object
  "kind" (dict "group" "apps" "version" "v1" "kind" "Deployment") }}
{{- $body := dict "apiVersion" "config.karmada.io/v1alpha1" "kind" "ResourceInterpreterContext" "request" $request }}
{{- $url := printf "https://%s:%d/interpret" (include "hubside.host" .) (int .Values.service.port) }}
{{- /* A certificate of the user's own may name only the address that Karmada calls. */}}
{{- if eq .Values.certificate.mode "existing" }}{{ $url = include "interpreter-service.url" . }}{{ end }}
{{- include "hubside.test" (dict "root" . "url" $url "body" $body "expect" `"replicas":3`) }}
