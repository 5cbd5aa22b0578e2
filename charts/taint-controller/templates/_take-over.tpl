{{/* Not empty if this release stands the stock controllers down on the hub that it runs on. */}}
{{- define "taint-controller.takesOver" -}}
{{ if and .Values.takeOver.enabled (not .Values.dryRun) (not .Values.kubeconfig.secretName) }}true{{ end }}
{{- end }}

{{/* Unique among releases. The default namespace is left out, so that `kubectl apply` replaces an older policy. */}}
{{- define "taint-controller.policyName" -}}
{{ include "hubside.fullname" . }}-take-over{{ if ne .Release.Namespace "hubside" }}-{{ .Release.Namespace }}{{ end }}
{{- end }}

{{/* Fails where the policy would protect nothing. `helm template` sees no hub, and leaves that to `status`. */}}
{{- define "taint-controller.checkTakeOver" }}
{{- $account := .Values.takeOver.serviceAccount }}
{{- if regexMatch "--(dry-run|monitor-leases=|cluster-selector)|HUBSIDE_(DRY_RUN|MONITOR_LEASES|CLUSTER_SELECTOR)" (toJson (list .Values.extraArgs .Values.extraEnv)) }}
{{- fail "with takeOver.enabled, set dryRun, monitorLeases and clusterSelector as values, not in extraArgs or extraEnv" }}
{{- else if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail (printf "the take-over needs Kubernetes 1.30, and the hub has %s. Set takeOver.enabled=false to install without it: the stock controllers then override every protection" .Capabilities.KubeVersion.Version) }}
{{- else if and (lookup "v1" "Namespace" "" "kube-system") (not (lookup "v1" "ServiceAccount" $account.namespace $account.name)) }}
{{- fail (printf "the stock controller's ServiceAccount %s/%s does not exist, so the take-over would protect nothing. Set takeOver.serviceAccount.namespace: in OCM's Hosted mode it is the ClusterManager's name. On a hub without the stock controller, set takeOver.enabled=false" $account.namespace $account.name) }}
{{- end }}
{{- end }}

{{/* Fails if this upgrade ends the take-over while the brake holds clusters. */}}
{{- define "taint-controller.checkGoingBack" }}
{{- $group := "cluster.open-cluster-management.io/v1" }}
{{- $policies := "admissionregistration.k8s.io/v1" }}
{{- if and (not .Values.takeOver.force) (.Capabilities.APIVersions.Has $group) (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- if lookup $policies "ValidatingAdmissionPolicyBinding" "" (include "taint-controller.policyName" .) }}
{{- $lease := lookup "coordination.k8s.io/v1" "Lease" (include "hubside.leaseNamespace" .) (include "hubside.leaseName" (dict "root" . "shard" (trim .Values.clusterSelector))) }}
{{- /* Without the leader's word that the brake is off, any cluster that is held and Unknown may be the brake's. */}}
{{- if dig "brake" "engaged" true (dig "metadata" "annotations" "hubside.io/settings" "{}" $lease | fromJson) }}
{{- $held := 0 }}
{{- range (lookup $group "ManagedCluster" "" "").items }}
{{- $isHeld := false }}
{{- range dig "spec" "taints" list . }}{{ if eq .key "hubside.io/unhealthy" }}{{ $isHeld = true }}{{ end }}{{ end }}
{{- range dig "status" "conditions" list . }}
{{- if and $isHeld (eq .type "ManagedClusterConditionAvailable") (eq .status "Unknown") }}{{ $held = add1 $held }}{{ end }}
{{- end }}
{{- end }}
{{- if $held }}
{{- fail (printf "the brake holds %d clusters, and going back would let the stock controller taint them all at once. Wait until they return, run `taint-controller release-brake`, or set takeOver.force=true" $held) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/*
A policy that refuses the stock controller's writes, and its binding. Takes root, suffix, param (apiVersion, kind,
name and namespace), and these in CEL: opens (the list of times that a write must be later than), mayWrite and mayRemove.

CEL has no clock. So a mark goes by its lastTransitionTime, and a new taint by the timeAdded of OCM's webhook.
*/}}
{{- define "taint-controller.policy" -}}
{{- $values := .root.Values }}
{{- $account := $values.takeOver.serviceAccount }}
{{- $selector := trim $values.clusterSelector }}
{{- /* Under Argo CD, the policy comes only once the pods are ready. */}}
{{- $annotations := dict "argocd.argoproj.io/sync-wave" "1" "hubside.io/cluster-selector" $selector }}
{{- $metadata := include "hubside.metadata" (dict "root" .root "name" (print (include "taint-controller.policyName" .root) .suffix) "clusterScoped" true "labels" (dict "hubside.io/take-over" "true") "annotations" $annotations) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: {{ .param.apiVersion }}, kind: {{ .param.kind }}}
  matchConstraints:
    resourceRules:
      - apiGroups: [cluster.open-cluster-management.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [managedclusters, managedclusters/status]
  matchConditions:
    - name: stock-registration-controller
      expression: {{ printf "request.userInfo.username == %s" (printf "system:serviceaccount:%s:%s" $account.namespace $account.name | toJson) | quote }}
  variables:
    - name: available
      expression: object.?status.?conditions.orValue([]).filter(c, c.type == 'ManagedClusterConditionAvailable')
    - name: wasAvailable
      expression: oldObject.?status.?conditions.orValue([]).filter(c, c.type == 'ManagedClusterConditionAvailable')
    - name: since
      expression: "timestamp(size(variables.available) > 0 ? variables.available[0].lastTransitionTime : object.metadata.creationTimestamp)"
    - name: taints
      expression: object.?spec.?taints.orValue([])
    - name: oldTaints
      expression: oldObject.?spec.?taints.orValue([])
    - name: added
      expression: >-
        variables.taints.filter(t, !variables.oldTaints.exists(o, o.key == t.key && o.effect == t.effect))
        .map(t, has(t.timeAdded) && t.timeAdded != null ? timestamp(t.timeAdded) : variables.since)
    - name: opens
      expression: {{ printf "%s.map(t, timestamp(t) + duration('%s'))" .opens ($values.takeOver.failOpenAfter | default "5m") | quote }}
    - name: mayWrite
      expression: {{ quote .mayWrite }}
  validations:
    - expression: variables.added.all(t, variables.mayWrite && variables.opens.all(o, t > o))
      reason: Forbidden
      message: Hubside's taint-controller has taken over this cluster's taints
    {{- with .mayRemove }}
    - expression: {{ printf "variables.oldTaints.all(o, variables.taints.exists(t, t.key == o.key)) || %s" . | quote }}
      reason: Forbidden
      message: Hubside's taint-controller has taken over this cluster's taints
    {{- end }}
    {{- if $values.monitorLeases }}
    - expression: >-
        variables.available.map(c, c.status) == variables.wasAvailable.map(c, c.status) ||
        (variables.mayWrite && variables.opens.all(o, variables.since > o))
      reason: Forbidden
      message: Hubside's taint-controller has taken over marking this cluster Unknown
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ ($metadata | fromYaml).metadata.name | quote }}
  validationActions: [Deny]
  paramRef:
    name: {{ quote .param.name }}
    namespace: {{ quote .param.namespace }}
    # So deleting our namespace gives the job back.
    parameterNotFoundAction: Allow
  {{- with $selector }}
  matchResources:
    objectSelector:
      matchExpressions: {{- include "taint-controller.matchExpressions" . | trim | nindent 8 }}
  {{- end }}
---
{{ include "hubside.keepParams" (merge (dict "root" .root) .param) }}
{{- end }}
