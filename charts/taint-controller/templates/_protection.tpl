{{/* The protection flags that are on, as YAML. Values of an older release lack them. */}}
{{- define "taint-controller.protection" }}
{{- if and .Values.brakeThreshold (not .Values.monitorLeases) }}
{{- fail "brakeThreshold needs monitorLeases" }}
{{- end }}
{{- $flags := dict
  "brake-threshold" .Values.brakeThreshold
  "taint-after" .Values.taintAfter
  "untaint-after" .Values.untaintAfter
  "keep-taints" .Values.keepTaints }}
{{- range $name, $value := $flags }}
{{- if and $value (ne (toString $value) "0s") }}
{{ $name }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}
