{{/* Whether the release has the policy. Pods that reach their hub by a kubeconfig are not on the hub. */}}
{{- define "scheduler-watcher.keepsWorks" -}}
{{- if and .Values.keepWorks.enabled (not .Values.kubeconfig.secretName) (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}true{{ end }}
{{- end }}

{{/*
The kind that tells the policy of a leave. A MemberCluster shows it at once, but the API server must then look at all
of them for each Work. An InternalMemberCluster lies beside the Work, and shows it once the hub agent has noticed.
*/}}
{{- define "scheduler-watcher.leaveKind" -}}
{{- $api := "cluster.kubernetes-fleet.io/v1beta1" }}
{{- if ne .Values.keepWorks.reads "auto" }}
{{- .Values.keepWorks.reads }}
{{- else if and (.Capabilities.APIVersions.Has (print $api "/InternalMemberCluster")) (gt (lookup $api "MemberCluster" "" "" | dig "items" list | len) 500) -}}
InternalMemberCluster
{{- else -}}
MemberCluster
{{- end }}
{{- end }}
