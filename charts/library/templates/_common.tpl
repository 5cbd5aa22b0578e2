{{/* What every chart has beside its Deployment. Takes root, and the port, httpsPort, suffix and annotations of the Service. */}}
{{- define "hubside.common" -}}
{{- $root := .root }}
{{- $job := include "hubside.jobLabel" $root | fromYaml -}}
apiVersion: v1
kind: Service
{{ include "hubside.metadata" (dict "root" $root "suffix" .suffix "labels" $job "annotations" .annotations) }}
spec:
  selector: {{- include "hubside.selectorLabels" $root | nindent 4 }}
  ports:
    - {name: http, port: {{ int .port }}, targetPort: http}
    {{- with .httpsPort }}
    - {name: https, port: {{ int . }}, targetPort: https}
    {{- end }}

{{- with $root.Values.serviceAccount }}
{{- if .create }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "hubside.metadata" (dict "root" $root "name" .name "labels" .labels "annotations" .annotations) }}
{{- end }}
{{- end }}

{{- with $root.Values.serviceMonitor }}
{{- if include "hubside.monitors" (dict "root" $root "kind" "ServiceMonitor" "enabled" .enabled) }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "hubside.metadata" (dict "root" $root "labels" .labels) }}
spec:
  jobLabel: {{ keys $job | first }}
  selector:
    matchLabels: {{- toYaml $job | nindent 6 }}
  endpoints:
    - port: http
      {{- include "hubside.fields" (pick . "interval" "scrapeTimeout" "relabelings" "metricRelabelings") | trim | nindent 6 }}
{{- end }}
{{- end }}

{{- with $root.Values.podDisruptionBudget }}
{{- if .enabled }}
{{- $hasMin := not (kindIs "invalid" .minAvailable) }}
{{- $hasMax := not (kindIs "invalid" .maxUnavailable) }}
{{- if and $hasMin $hasMax }}
{{- fail "set podDisruptionBudget.minAvailable or podDisruptionBudget.maxUnavailable, not both" }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "hubside.metadata" (dict "root" $root) }}
spec:
  {{- if $hasMin }}
  minAvailable: {{ toJson .minAvailable }}
  {{- else }}
  maxUnavailable: {{ ternary .maxUnavailable 1 $hasMax | toJson }}
  {{- end }}
  unhealthyPodEvictionPolicy: {{ .unhealthyPodEvictionPolicy }}
  selector:
    matchLabels: {{- include "hubside.selectorLabels" $root | nindent 6 }}
{{- end }}
{{- end }}

{{- with $root.Values.networkPolicy }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "hubside.metadata" (dict "root" $root) }}
spec:
  podSelector:
    matchLabels: {{- include "hubside.selectorLabels" $root | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- include "hubside.fields" (pick . "ingress" "egress") | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* Not empty if an object of the Prometheus operator is wanted. Takes root, kind and enabled. */}}
{{- define "hubside.monitors" -}}
{{- $exists := .root.Capabilities.APIVersions.Has (print "monitoring.coreos.com/v1/" .kind) }}
{{- if ternary $exists .enabled (eq (toString .enabled) "auto") }}true{{ end }}
{{- end }}

{{/* The start of NOTES.txt. */}}
{{- define "hubside.notes" -}}
{{- if eq .Values.image.repository (print "hubside-" .Chart.Name) -}}
No image is published. Unless your nodes already have {{ .Values.image.repository }}, build and push it
as docs/operations.md shows, and set image.repository.

{{ end -}}
Wait until it is ready:

  kubectl -n {{ .Release.Namespace }} rollout status deployment/{{ include "hubside.fullname" . }}
{{- if and .Values.kubeApi (include "hubside.elects" .) }}

See the Lease, and the pod that leads:

  kubectl {{ if .Values.kubeconfig.secretName }}--kubeconfig HUB_KUBECONFIG {{ end }}-n {{ include "hubside.leaseNamespace" . }} get lease -l app.kubernetes.io/name={{ .Chart.Name }}

In a pod, a command has only the service's permissions. Run those that change the hub with your own kubeconfig.
{{- end }}
{{- end }}

{{/* The start of a command that runs the service's own binary in one of its pods. */}}
{{- define "hubside.exec" -}}
kubectl -n {{ .Release.Namespace }} exec deployment/{{ include "hubside.fullname" . }} -- /{{ .Chart.Name }}
{{- end }}
