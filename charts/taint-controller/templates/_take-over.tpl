{{/* Fails unless a working controller stands behind the policy. Takes root and the policy's name. */}}
{{- define "taint-controller.checkTakeOver" }}
{{- $root := .root }}
{{- $values := $root.Values }}
{{- if $values.dryRun }}
{{- fail "takeOver.enabled cannot go with dryRun: nobody would write taints" }}
{{- else if not $values.monitorLeases }}
{{- fail "takeOver.enabled needs monitorLeases: nobody would notice a silent cluster" }}
{{- else if not (int $values.replicaCount) }}
{{- fail "takeOver.enabled needs a replicaCount of at least 1" }}
{{- else if $values.kubeconfig.secretName }}
{{- fail "takeOver.enabled cannot go with kubeconfig.secretName: the policy belongs on the hub, and this release is elsewhere" }}
{{- else if regexMatch "--(dry-run|monitor-leases|cluster-selector)|HUBSIDE_(DRY_RUN|MONITOR_LEASES|CLUSTER_SELECTOR)" (toJson (list $values.extraArgs $values.extraEnv)) }}
{{- fail "with takeOver.enabled, set dryRun, monitorLeases and clusterSelector as values, not in extraArgs or extraEnv" }}
{{- else if semverCompare "<1.30.0-0" $root.Capabilities.KubeVersion.Version }}
{{- fail (printf "takeOver.enabled needs Kubernetes 1.30, and the hub has %s" $root.Capabilities.KubeVersion.Version) }}
{{- end }}

{{- /* `helm template` sees no hub. A policy that is in force must not block the upgrade that mends its pod. */}}
{{- $seesHub := lookup "v1" "Namespace" "" "kube-system" }}
{{- if and $seesHub (not (lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicyBinding" "" .name)) }}
{{- $deployment := lookup "apps/v1" "Deployment" $root.Release.Namespace (include "hubside.fullname" $root) }}
{{- $status := $deployment.status | default dict }}
{{- $args := (dig "spec" "template" "spec" "containers" (list dict) $deployment | first).args | default list }}
{{- $works := and (has "--monitor-leases=true" $args) (has "--dry-run=false" $args) }}
{{- $selector := trim $values.clusterSelector }}
{{- $sameShard := ternary (not (contains "--cluster-selector=" (toJson $args))) (has (print "--cluster-selector=" $selector) $args) (empty $selector) }}
{{- /* While a rollout is under way, the ready pod may still be the dry run. */}}
{{- $rolledOut := eq (int ($status.updatedReplicas | default $status.replicas)) (int $status.replicas) }}
{{- if not (and $works $sameShard $status.readyReplicas $rolledOut) }}
{{- fail "takeOver.enabled is a step of its own: first install with monitorLeases, without dryRun and with the same clusterSelector, and wait until the pods are ready" }}
{{- end }}
{{- end }}
{{- end }}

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
