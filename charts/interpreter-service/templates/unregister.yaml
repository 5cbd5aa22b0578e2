{{- if and .Values.kubeconfig.secretName .Values.unregisterOnUninstall }}
{{- $values := .Values }}
{{- $image := $values.image }}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $args := list "unregister" }}
{{- range $name, $value := include "interpreter-service.karmadaFlags" . | fromYaml }}
{{- if $value }}{{ $args = append $args (printf "--%s=%s" $name $value) }}{{ end }}
{{- end }}
apiVersion: batch/v1
kind: Job
{{ include "hubside.metadata" (dict "root" . "name" (print (include "hubside.fullname" . | trunc 52 | trimSuffix "-") "-unregister") "annotations" $hook) }}
spec:
  backoffLimit: 0
  template:
    # Without the release's labels, so that its Service, budget and NetworkPolicy do not select this pod.
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- $pod := pick $values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "securityContext" }}
      {{- $_ := set $pod "serviceAccountName" (include "hubside.serviceAccountName" .) }}
      {{- $_ := set $pod "volumes" (prepend ($values.extraVolumes | default list) (dict "name" "hub" "secret" (dict "secretName" $values.kubeconfig.secretName))) }}
      {{- include "hubside.fields" $pod | trim | nindent 6 }}
      containers:
        - name: unregister
          {{- if $image.digest }}
          image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
          {{- else }}
          image: {{ printf "%s:%s" $image.repository ($image.tag | default .Chart.AppVersion) | quote }}
          {{- end }}
          imagePullPolicy: {{ $image.pullPolicy }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- $container := dict "args" $args "resources" $values.resources "env" $values.extraEnv "securityContext" $values.containerSecurityContext }}
          {{- $_ := set $container "volumeMounts" (prepend ($values.extraVolumeMounts | default list) (dict "name" "hub" "mountPath" "/etc/hubside/hub" "readOnly" true)) }}
          {{- include "hubside.fields" $container | trim | nindent 10 }}
{{- end }}
