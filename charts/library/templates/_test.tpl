{{/*
`helm test`: one request through the Service. Takes root, url, and any of body (JSON, to POST), expect (text that the
reply must hold) and role (the suffix of a caller's role, for which the request then has a token).
*/}}
{{- define "hubside.test" -}}
{{- $root := .root }}
{{- $values := $root.Values }}
{{- $name := print (include "hubside.fullname" $root) "-test" }}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- /* A new connection for each try, as a standby may not answer. */}}
{{- $curl := "curl --silent --show-error --fail-with-body --retry 10 --retry-delay 1 --retry-all-errors --http1.1 --header 'connection: close'" }}
{{- $files := list }}
{{- if hasPrefix "https:" .url }}
{{- $curl = print $curl " --cacert /test/ca.crt" }}
{{- $files = append $files (include "hubside.certificate.caSource" $root | fromYaml) }}
{{- end }}
{{- with .body }}{{ $curl = print $curl " --header 'content-type: application/json' --data " (toJson . | squote) }}{{ end }}
{{- if .role }}
{{- $curl = print $curl ` --header "authorization: Bearer $(cat /test/token)"` }}
{{- $files = append $files (dict "serviceAccountToken" (dict "path" "token" "audience" "hubside")) }}
{{- $early := merge (dict "helm.sh/hook-weight" "-1") $hook }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "hubside.metadata" (dict "root" $root "name" $name "annotations" $early) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "hubside.metadata" (dict "root" $root "name" (print $name "-" $root.Release.Namespace) "clusterScoped" true "annotations" $early) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "hubside.callerRole" . | quote }}}
subjects: [{kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ quote $root.Release.Namespace }}}]
{{- end }}
---
apiVersion: v1
kind: Pod
# Without the release's labels, so that its Service, budget and NetworkPolicy do not select this pod.
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $root.Release.Namespace }}
  annotations: {{- toYaml $hook | nindent 4 }}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- $pod := pick $values "imagePullSecrets" "nodeSelector" "tolerations" }}
  {{- /* curl's image names its user, which a kubelet cannot tell from root. OpenShift picks an id by itself. */}}
  {{- $user := ternary dict (dict "runAsUser" 65532) ($root.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
  {{- $_ := set $pod "securityContext" (merge (dict) ($values.securityContext | default dict) $user) }}
  {{- $_ := set $pod "serviceAccountName" (and .role $name) }}
  {{- $_ := set $pod "volumes" (and $files (list (dict "name" "test" "projected" (dict "sources" $files)))) }}
  {{- include "hubside.fields" $pod | trim | nindent 2 }}
  containers:
    - name: test
      image: {{ quote $values.testImage }}
      terminationMessagePolicy: FallbackToLogsOnError
      {{- $script := printf `reply=$(%s %s); status=$?; echo "$reply"; case $reply in *%s*) exit $status;; esac; exit 1` $curl (squote .url) (.expect | default "" | squote) }}
      {{- $container := dict "command" (list "sh" "-c" $script) "securityContext" $values.containerSecurityContext }}
      {{- $_ := set $container "volumeMounts" (and $files (list (dict "name" "test" "mountPath" "/test" "readOnly" true))) }}
      {{- include "hubside.fields" $container | trim | nindent 6 }}
{{- end }}

{{/* A controller's test: a GET of `path` as a reader, or of /readyz where a pod cannot be one. Takes root and any path. */}}
{{- define "hubside.controllerTest" -}}
{{- $values := .root.Values }}
{{- $host := include "hubside.host" .root }}
{{- $needsToken := eq ($values.apiAuth | default "") "kubernetes" }}
{{- $canRead := or (not $needsToken) (and $values.rbac.create (not $values.kubeconfig.secretName)) }}
{{- if and .path $canRead (include "hubside.servesTls" .root) }}
{{- include "hubside.test" (dict "root" .root "url" (printf "https://%s:%d%s" $host (int $values.httpsPort) .path) "role" (and $needsToken "reader")) }}
{{- else }}
{{- include "hubside.test" (dict "root" .root "url" (printf "http://%s:%d/readyz" $host (int $values.service.port))) }}
{{- end }}
{{- end }}
