PerconaServerMongoDB:
  # By name, so that a cluster with other replica sets is refused rather than sized by a guess.
  plan:
    cpu_limits: spec.replsets[name=rs0].resources.limits.cpu
    memory_limits: spec.replsets[name=rs0].resources.limits.memory
    cpu_requests: spec.replsets[name=rs0].resources.requests.cpu
    memory_requests: spec.replsets[name=rs0].resources.requests.memory
  quantities:
    - spec.replsets[name=rs0].volumeSpec.persistentVolumeClaim.resources.requests.storage
  versions: [spec.image, spec.crVersion]
  replicas: spec.replsets[name=rs0].size
  pods:
    namespace: "{{ live.metadata.namespace }}"
    selector: "app.kubernetes.io/name=percona-server-mongodb,app.kubernetes.io/instance={{ live.metadata.name }}"
  health:
    # Its conditions are a history, with old errors in it.
    inProgress: status.?state.orValue('') in ['initializing', 'stopping']
    current: status.?state.orValue('') == 'ready'
