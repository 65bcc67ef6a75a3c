postgresql:
  plan:
    cpu_limits: spec.resources.limits.cpu
    memory_limits: spec.resources.limits.memory
    cpu_requests: spec.resources.requests.cpu
    memory_requests: spec.resources.requests.memory
  quantities: [spec.volume.size]
  versions: [spec.postgresql.version, spec.dockerImage]
  replicas: spec.numberOfInstances
  pods:
    namespace: "{{ live.metadata.namespace }}"
    selector: "application=spilo,cluster-name={{ live.metadata.name }}"
  health:
    # UpdateFailed is not final: the next sync tries again.
    inProgress: status.?PostgresClusterStatus.orValue('') in ['Creating', 'Updating']
    current: status.?PostgresClusterStatus.orValue('') == 'Running'
