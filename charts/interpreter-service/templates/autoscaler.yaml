{{- with .Values.autoscaling }}
{{- if .enabled -}}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "hubside.metadata" (dict "root" $) }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "hubside.fullname" $ | quote }}
  {{- include "hubside.fields" (pick . "minReplicas" "maxReplicas" "behavior") | trim | nindent 2 }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: {{ int .targetCPUUtilizationPercentage }}
{{- end }}
{{- end }}
