# Apply on each control plane, with the kinds that your portal sells. Give reconcile this account's
# token through a kubeconfig context; with the portal's own credentials it has the portal's role.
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
  # No delete: force-delete is for a person, with their own context.
  - apiGroups: [codey.io]
    resources: [codeyinstances]
    verbs: [get, list, watch, patch]
  - apiGroups: [vshn.appcat.vshn.io]
    resources: [vshnforgejoes, vshnpostgresqls, vshnredis]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reconcile
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reconcile}
subjects:
  - {kind: ServiceAccount, name: reconcile, namespace: kube-system}
