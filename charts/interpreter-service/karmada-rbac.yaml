# What the webhook needs in Karmada's API server. Apply it there, and make the release's kubeconfig for this account.
# It assumes the default registration.name and registration.leaseNamespace.
apiVersion: v1
kind: ServiceAccount
metadata: {name: interpreter-service, namespace: karmada-system}
---
apiVersion: v1
kind: Secret
metadata:
  name: interpreter-service-token
  namespace: karmada-system
  annotations: {kubernetes.io/service-account.name: interpreter-service}
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: hubside-interpreter-service}
rules:
  - apiGroups: [config.karmada.io]
    resources: [resourceinterpreterwebhookconfigurations]
    resourceNames: [hubside]
    verbs: [get, patch, delete]
  # RBAC cannot limit a create to one name.
  - apiGroups: [config.karmada.io]
    resources: [resourceinterpreterwebhookconfigurations]
    verbs: [create]
  - apiGroups: [config.karmada.io]
    resources: [resourceinterpretercustomizations]
    verbs: [list, create, patch, delete]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list]
  # When a claim is withdrawn, bindings name the objects whose conditions must go. Any kind may be among them.
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings, clusterresourcebindings]
    verbs: [list]
  - apiGroups: ["*"]
    resources: ["*/status"]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: hubside-interpreter-service}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hubside-interpreter-service}
subjects: [{kind: ServiceAccount, name: interpreter-service, namespace: karmada-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hubside-interpreter-service, namespace: karmada-system}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hubside-interpreter-service, namespace: karmada-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hubside-interpreter-service}
subjects: [{kind: ServiceAccount, name: interpreter-service, namespace: karmada-system}]
---
# The Events of a CRD go here.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hubside-interpreter-service, namespace: default}
rules:
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hubside-interpreter-service, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hubside-interpreter-service}
subjects: [{kind: ServiceAccount, name: interpreter-service, namespace: karmada-system}]
