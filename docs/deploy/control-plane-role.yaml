# Apply on each control plane. Give reconcile this account's token through a kubeconfig context; with the
# portal's own credentials it has the portal's role. For other kinds than AppCat's, add a role-*.yaml.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reconcile
  namespace: kube-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reconcile
rules:
  # List the kinds that your portal sells.
  # There is no delete: force-delete is for a person, with their own context.
  - apiGroups: [codey.io]
    resources: [codeyinstances]
    verbs: [get, list, watch, patch]
  - apiGroups: [vshn.appcat.vshn.io]
    resources: [vshnforgejoes, vshnkeycloaks, vshnpostgresqls, vshnredis]
    verbs: [get, list, watch, patch]
  # A claim stays Ready while its pods crash, so without this no canary can pass.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # Optional. A broken composition shows only on the claim's composite.
  - apiGroups: [codey.io]
    resources: [xcodeyinstances]
    verbs: [get, list]
  - apiGroups: [vshn.appcat.vshn.io]
    resources: [xvshnforgejoes, xvshnkeycloaks, xvshnpostgresqls, xvshnredis]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reconcile
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reconcile}
subjects:
  - {kind: ServiceAccount, name: reconcile, namespace: kube-system}
