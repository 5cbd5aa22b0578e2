{{- /* Both policies guard against OCM's add-on manager, and belong on the hub. An error in one refuses nothing. */}}
{{- define "addon-indexer.policiesOff" }}
{{- if not .Values.admissionPolicies.enabled }}admissionPolicies.enabled is false
{{- else if .Values.dryRun }}this is a dry run
{{- else if eq .Values.lifecycle "addon-manager" }}this instance replaces OCM's add-on manager
{{- else if .Values.kubeconfig.secretName }}the hub is another cluster
{{- else if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}they need Kubernetes 1.30
{{- end }}
{{- end }}

{{- if not (include "addon-indexer.policiesOff" .) }}
{{- $lifecycle := "addon.open-cluster-management.io/lifecycle" }}
{{- $metadata := include "hubside.metadata" (dict "root" . "suffix" (print "-hand-back-" .Release.Namespace) "clusterScoped" true) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: apps/v1, kind: Deployment}
  matchConstraints:
    resourceRules:
      - apiGroups: [addon.open-cluster-management.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [clustermanagementaddons]
  matchConditions:
    - name: ours
      expression: {{ printf "oldObject.metadata.?annotations[?'%s'].orValue('') == %s" $lifecycle (toJson .Values.lifecycle) | quote }}
    - name: held
      expression: oldObject.metadata.?annotations[?'hubside.io/hold'].hasValue()
    - name: handed-back
      expression: object.metadata.?annotations[?'{{ $lifecycle }}'].orValue('addon-manager') == 'addon-manager'
  validations:
    - expression: >-
        params.?status.?readyReplicas.orValue(0) == 0 ||
        [object, oldObject].exists(o, o.metadata.?annotations[?'hubside.io/hand-back'].orValue('') == 'true')
      reason: Forbidden
      message: >-
        addon-indexer holds removals of this add-on, and OCM's add-on manager would make them all at once. Keep its
        annotation {{ $lifecycle }}. Or end the hold first: mend what its annotation hubside.io/hold names, or run
        `addon-indexer approve`. If the hand-back is meant, also set the annotation hubside.io/hand-back=true
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ ($metadata | fromYaml).metadata.name | quote }}
  validationActions: [Deny]
  paramRef:
    name: {{ include "hubside.fullname" . | quote }}
    namespace: {{ quote .Release.Namespace }}
    parameterNotFoundAction: Allow
---
{{ include "hubside.keepParams" (dict "root" . "apiVersion" "apps/v1" "kind" "Deployment") }}
---
{{- /* `handover` looks for this annotation. */}}
{{- $keeps := dict "hubside.io/keeps-settings" .Values.lifecycle }}
{{- $metadata = include "hubside.metadata" (dict "root" . "suffix" (print "-settings-" .Release.Namespace) "clusterScoped" true "annotations" $keeps) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  failurePolicy: Ignore
  # An installation does not say who manages it, so each add-on is tried as the parameter.
  paramKind: {apiVersion: addon.open-cluster-management.io/v1alpha1, kind: ClusterManagementAddOn}
  matchConstraints:
    resourceRules:
      - apiGroups: [addon.open-cluster-management.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [managedclusteraddons]
  matchConditions:
    - name: stock-manager
      expression: {{ printf "request.userInfo.username.startsWith('system:serviceaccount:') && request.userInfo.username.endsWith(%s)" (toJson (print ":" .Values.admissionPolicies.stockServiceAccount)) | quote }}
    - name: ours
      expression: {{ printf "params.metadata.name == object.metadata.name && params.metadata.?annotations[?'%s'].orValue('') == %s" $lifecycle (toJson .Values.lifecycle) | quote }}
  validations:
    - expression: >-
        ['addon.open-cluster-management.io/values', 'addon.open-cluster-management.io/v1alpha1-install-namespace'].all(key,
        oldObject.metadata.?annotations[?key].orValue('') in
        ['', 'open-cluster-management-agent-addon', object.metadata.?annotations[?key].orValue('')])
      reason: Forbidden
      message: addon-indexer manages this installation, and keeps its Helm values and its install namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ ($metadata | fromYaml).metadata.name | quote }}
  validationActions: [Deny]
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
{{- end }}
