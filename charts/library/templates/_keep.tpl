{{/* The metadata of a cluster-scoped object that no uninstall or prune removes. Takes root and suffix. */}}
{{- define "hubside.keptMetadata" -}}
{{- $name := printf "%s-%s-%s" (include "hubside.fullname" .root) .root.Release.Namespace .suffix -}}
{{ include "hubside.metadata" (dict "root" .root "name" $name "clusterScoped" true "labels" (dict "hubside.io/keep" "true") "annotations" (include "hubside.keepAnnotations" . | fromYaml)) }}
{{- end }}

{{- define "hubside.keepAnnotations" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
argocd.argoproj.io/compare-options: IgnoreExtraneous
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{/*
An admission policy that matches nothing and is never deleted. Takes root, apiVersion and kind.

Once no binding names a built-in kind as its parameter, the API server freezes its cache of that kind until it
restarts (kubernetes/kubernetes#130887). A policy that came back would then judge by stale objects.
*/}}
{{- define "hubside.keepParams" -}}
{{- $metadata := include "hubside.keptMetadata" (dict "root" .root "suffix" (printf "keep-%ss" (lower .kind))) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: {{ .apiVersion }}, kind: {{ .kind }}}
  matchConstraints:
    resourceRules:
      - {apiGroups: [hubside.io], apiVersions: [v1], operations: [CREATE], resources: [nothing]}
  validations:
    - expression: "true"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ ($metadata | fromYaml).metadata.name | quote }}
  validationActions: [Audit]
  paramRef: {name: nothing, namespace: {{ quote .root.Release.Namespace }}, parameterNotFoundAction: Allow}
{{- end }}
