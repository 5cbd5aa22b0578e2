{{- if include "scheduler-watcher.keepsWorks" . }}
{{- $metadata := include "hubside.metadata" (dict "root" . "suffix" (print "-keep-works-" .Release.Namespace) "clusterScoped" true) }}
{{- $kind := include "scheduler-watcher.leaveKind" . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  failurePolicy: Fail
  paramKind:
    apiVersion: cluster.kubernetes-fleet.io/v1beta1
    kind: {{ $kind }}
  matchConstraints:
    resourceRules:
      - apiGroups: [placement.kubernetes-fleet.io]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [works]
  # This is evaluated for each cluster, and as a validation it would cost three times as much.
  matchConditions:
    - name: cluster-is-leaving
      {{- if eq $kind "MemberCluster" }}
      expression: has(params.metadata.deletionTimestamp) && request.namespace == 'fleet-member-' + params.metadata.name
      {{- else }}
      expression: params.spec.state == 'Leave'
      {{- end }}
  validations:
    # KubeFleet deletes the namespace once the member agent has detached, or it has given up on that.
    - expression: has(namespaceObject.metadata.deletionTimestamp)
      reason: Forbidden
      message: the cluster is leaving the fleet, and Hubside keeps its workloads
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ ($metadata | fromYaml).metadata.name | quote }}
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
  validationActions: [Deny]
{{- end }}
