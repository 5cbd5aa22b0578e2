{{- /*
The stock controller may act only when both policies let it.

The first goes by our Deployment. Its Available condition changes only while the hub works, so an outage of the
whole hub does not open it. The second goes by our Lease, for when that condition says nothing: at 0 replicas, or
while the Deployment is replaced. A remote hub has only the Lease.
*/}}
{{- $remote := .Values.takeOver.remote }}
{{- if or $remote (include "taint-controller.takesOver" .) }}
{{- include "taint-controller.checkTakeOver" . }}
{{- if not $remote }}
{{- $down := "params.?status.?readyReplicas.orValue(0) == 0" }}
{{- include "taint-controller.policy" (dict "root" . "suffix" ""
  "param" (dict "apiVersion" "apps/v1" "kind" "Deployment" "name" (include "hubside.fullname" .) "namespace" .Release.Namespace)
  "opens" "params.?status.?conditions.orValue([]).filter(c, c.type == 'Available').map(c, c.lastTransitionTime)"
  "mayWrite" $down
  "mayRemove" "variables.mayWrite") }}
{{- end }}
{{- if include "hubside.elects" . }}
{{- $lease := include "hubside.leaseName" (dict "root" . "shard" (trim .Values.clusterSelector)) }}
{{- $lapsed := "variables.since > timestamp(params.spec.renewTime) + duration(string(params.spec.leaseDurationSeconds) + 's')" }}
---
{{ include "taint-controller.policy" (dict "root" . "suffix" "-lease"
  "param" (dict "apiVersion" "coordination.k8s.io/v1" "kind" "Lease" "name" $lease "namespace" (include "hubside.leaseNamespace" .))
  "opens" "(has(params.spec.renewTime) ? [params.spec.renewTime] : [])"
  "mayWrite" "true"
  "mayRemove" (ternary $lapsed "" $remote)) }}
{{- else if $remote }}
{{- fail "takeOver.remote needs leaderElection.enabled, and no dryRun: the policy goes by the Lease" }}
{{- end }}
{{- else }}
{{- include "taint-controller.checkGoingBack" . }}
{{- end }}
