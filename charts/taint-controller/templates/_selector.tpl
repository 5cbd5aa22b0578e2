{{/* A selector as kubectl takes it, as the YAML of matchExpressions. */}}
{{- define "taint-controller.matchExpressions" }}
{{- range regexFindAll `[^,(]+(\([^)]*\))?\s*` . -1 }}
{{- $term := trim . }}
{{- $key := regexFind `[\w./-]+` $term }}
{{- $rest := trimPrefix "!" $term | trim | trimPrefix $key | trim }}
{{- $values := list }}
{{- range regexReplaceAll `^(!=|==?|(not)?in\s*\()|\)$` $rest "" | splitList "," }}
{{- $values = append $values (trim .) }}
{{- end }}
- key: {{ quote $key }}
{{- if and $key (not $rest) }}
  operator: {{ ternary "DoesNotExist" "Exists" (hasPrefix "!" $term) }}
{{- else if and (not (hasPrefix "!" $term)) (regexMatch `^(!=|=|(not)?in\s*\()` $rest) }}
  operator: {{ ternary "NotIn" "In" (regexMatch `^(!=|notin)` $rest) }}
  values: {{ toJson $values }}
{{- else }}
{{- fail (printf "takeOver.enabled cannot bind the policy to %q of clusterSelector" $term) }}
{{- end }}
{{- end }}
{{- end }}
