# For service-catalog, beside control-plane-role.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reconcile-service-catalog
rules:
  - {apiGroups: [servicecatalog.k8s.io], resources: [serviceinstances], verbs: [get, list, watch, patch]}
  # Needed only for instances with spec.parametersFrom. This reads any Secret in the cluster, so if you
  # can, move it to a Role in each customer's namespace.
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reconcile-service-catalog
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reconcile-service-catalog}
subjects:
  - {kind: ServiceAccount, name: reconcile, namespace: kube-system}
