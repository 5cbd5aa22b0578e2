{{- $service := .Values.service -}}
apiVersion: v1
kind: Service
{{ include "hubside.metadata" (dict "root" . "annotations" $service.annotations) }}
spec:
  {{- include "hubside.fields" (pick $service "type" "loadBalancerSourceRanges") | trim | nindent 2 }}
  selector: {{- include "hubside.selectorLabels" . | nindent 4 }}
  ports:
    - name: webhook
      port: {{ int $service.port }}
      targetPort: webhook
      {{- with $service.nodePort }}
      nodePort: {{ int . }}
      {{- end }}
