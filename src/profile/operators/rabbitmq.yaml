RabbitmqCluster:
  plan:
    cpu_limits: spec.resources.limits.cpu
    memory_limits: spec.resources.limits.memory
    cpu_requests: spec.resources.requests.cpu
    memory_requests: spec.resources.requests.memory
  quantities: [spec.persistence.storage]
  versions: [spec.image]
  replicas: spec.replicas
  pods:
    namespace: "{{ live.metadata.namespace }}"
    selector: "app.kubernetes.io/component=rabbitmq,app.kubernetes.io/name={{ live.metadata.name }}"
  health:
    inProgress: status.?conditions.orValue([]).exists(c, c.type == 'ReconcileSuccess' && c.status == 'Unknown')
    current: >-
      ['ReconcileSuccess', 'AllReplicasReady'].all(name,
        status.?conditions.orValue([]).exists(c, c.type == name && c.status == 'True'))
      && !status.conditions.exists(c, c.type == 'ClusterAvailable' && c.status != 'True')
