{{- $values := .Values }}
{{- $configMap := include "interpreter-service.configMapName" . }}
{{- $volumes := list (dict "name" "tls" "secret" (dict "secretName" (include "hubside.certificate.secretName" .))) }}
{{- if $values.certificate.caBundle }}
{{- $volumes = append $volumes (dict "name" "ca" "configMap" (dict "name" (print (include "hubside.fullname" .) "-ca"))) }}
{{- end }}
{{- if $configMap }}
{{- $volumes = append $volumes (dict "name" "customizations" "configMap" (dict "name" $configMap)) }}
{{- end }}
{{- with $values.kubeconfig.secretName }}
{{- $volumes = append $volumes (dict "name" "hub" "secret" (dict "secretName" .)) }}
{{- if and $values.networkPolicy.enabled (not $values.networkPolicy.egress) }}
{{- fail "with a kubeconfig, networkPolicy.egress must allow DNS and Karmada's API server" }}
{{- end }}
{{- end }}
{{- $limit := dig "limits" "memory" "" ($values.resources | default dict) }}
{{- /* Beside the scripts, 64 MiB hold the program and the requests in flight. */}}
{{- $neededMib := add 64 (mul $values.lua.workers $values.lua.memoryMib) }}
{{- if and $configMap $limit (lt (include "hubside.mebibytes" $limit | int) (int $neededMib)) }}
{{- fail (printf "scripts may need %dMi: raise resources.limits.memory, or lower lua.workers or lua.memoryMib" $neededMib) }}
{{- end }}
{{- /* Whole folders, because a subPath mount is never updated. */}}
{{- $mounts := list }}
{{- range $volumes }}
{{- $mounts = append $mounts (dict "name" .name "mountPath" (print "/etc/hubside/" .name) "readOnly" true) }}
{{- end }}
{{- $flags := dict
  "webhook-listen" (printf ":%d" (int $values.webhookPort))
  "tls-cert-file" "/etc/hubside/tls/tls.crt"
  "tls-private-key-file" "/etc/hubside/tls/tls.key"
  "customizations" (and $configMap "/etc/hubside/customizations")
  "fixes" (include "interpreter-service.fixes" .)
  "threads" $values.threads
  "reload-interval" $values.reloadInterval
  "shutdown-delay" $values.shutdownDelay
  "max-body-bytes" $values.maxBodyBytes
  "max-connections" $values.maxConnections
  "read-timeout" $values.readTimeout
  "idle-timeout" $values.idleTimeout
  "lua-workers" $values.lua.workers
  "lua-backlog" $values.lua.backlog
  "lua-timeout" $values.lua.timeout
  "lua-memory-mib" $values.lua.memoryMib }}
{{- if $values.kubeconfig.secretName }}
{{- $flags = merge $flags (include "interpreter-service.karmadaFlags" . | fromYaml) (dict
  "url" (include "interpreter-service.url" .)
  "ca-file" (include "interpreter-service.caFile" .)
  "timeout" $values.registration.timeout) }}
{{- $_ := set $flags "include-secrets" $values.registration.includeSecrets }}
{{- end }}
{{- $ports := list (dict "name" "webhook" "containerPort" (int $values.webhookPort)) }}
{{- include "hubside.deployment" (dict "root" . "command" "serve" "flags" $flags "ports" $ports
  "volumes" $volumes "mounts" $mounts "autoscaled" $values.autoscaling.enabled) }}
---
{{ include "hubside.common" (dict "root" . "suffix" "-metrics" "port" $values.httpPort) }}
