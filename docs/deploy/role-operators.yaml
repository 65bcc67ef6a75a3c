# For the built-in operators, beside control-plane-role.yaml, which grants the pods. Keep the rules that you need.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reconcile-operators
rules:
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters], verbs: [get, list, watch, patch]}
  - {apiGroups: [acid.zalan.do], resources: [postgresqls], verbs: [get, list, watch, patch]}
  - {apiGroups: [pxc.percona.com], resources: [perconaxtradbclusters], verbs: [get, list, watch, patch]}
  - {apiGroups: [psmdb.percona.com], resources: [perconaservermongodbs], verbs: [get, list, watch, patch]}
  - {apiGroups: [kafka.strimzi.io], resources: [kafkas, kafkanodepools], verbs: [get, list, watch, patch]}
  - {apiGroups: [elasticsearch.k8s.elastic.co], resources: [elasticsearches], verbs: [get, list, watch, patch]}
  - {apiGroups: [rabbitmq.com], resources: [rabbitmqclusters], verbs: [get, list, watch, patch]}
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [get, list, watch, patch]}
  - {apiGroups: [argoproj.io], resources: [applications], verbs: [get, list, watch, patch]}
  - {apiGroups: [apps.kubeblocks.io], resources: [clusters], verbs: [get, list, watch, patch]}
  - {apiGroups: [apps.cozystack.io], resources: ["*"], verbs: [get, list, watch, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reconcile-operators
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reconcile-operators}
subjects:
  - {kind: ServiceAccount, name: reconcile, namespace: kube-system}
