# For Korifi, beside control-plane-role.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reconcile-korifi
rules:
  - {apiGroups: [korifi.cloudfoundry.org], resources: [cfserviceinstances], verbs: [get, list, watch, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reconcile-korifi
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reconcile-korifi}
subjects:
  - {kind: ServiceAccount, name: reconcile, namespace: kube-system}
