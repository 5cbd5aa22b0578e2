{{- $takeOver := .Values.takeOver | default dict }}
{{- if $takeOver.enabled }}
{{- $metadata := include "hubside.metadata" (dict "root" . "suffix" "-take-over" "clusterScoped" true) }}
{{- $name := ($metadata | fromYaml).metadata.name }}
{{- include "taint-controller.checkTakeOver" (dict "root" . "name" $name) }}
{{- $account := $takeOver.serviceAccount | default dict }}
{{- $user := printf "system:serviceaccount:%s:%s" ($account.namespace | default "open-cluster-management-hub") ($account.name | default "registration-controller-sa") -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [cluster.open-cluster-management.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [managedclusters, managedclusters/status]
  matchConditions:
    - name: stock-registration-controller
      expression: {{ printf "request.userInfo.username == %s" (toJson $user) | quote }}
  validations:
    - expression: object.?spec.?taints.orValue([]) == oldObject.?spec.?taints.orValue([])
      reason: Forbidden
      message: Hubside's taint-controller has taken over this cluster's taints
    - expression: >-
        object.?status.?conditions.orValue([]).filter(c, c.type == 'ManagedClusterConditionAvailable').map(c, c.status) ==
        oldObject.?status.?conditions.orValue([]).filter(c, c.type == 'ManagedClusterConditionAvailable').map(c, c.status)
      reason: Forbidden
      message: Hubside's taint-controller has taken over marking this cluster Unknown
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
  {{- with trim .Values.clusterSelector }}
  matchResources:
    objectSelector:
      matchExpressions: {{- include "taint-controller.matchExpressions" . | trim | nindent 8 }}
  {{- end }}
{{- end }}
