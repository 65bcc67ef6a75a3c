PerconaXtraDBCluster:
  plan:
    cpu_limits: spec.pxc.resources.limits.cpu
    memory_limits: spec.pxc.resources.limits.memory
    cpu_requests: spec.pxc.resources.requests.cpu
    memory_requests: spec.pxc.resources.requests.memory
  quantities: [spec.pxc.volumeSpec.persistentVolumeClaim.resources.requests.storage]
  versions: [spec.pxc.image, spec.crVersion]
  replicas: spec.pxc.size
  pods:
    namespace: "{{ live.metadata.namespace }}"
    selector: "app.kubernetes.io/name=percona-xtradb-cluster,app.kubernetes.io/instance={{ live.metadata.name }}"
  health:
    # Its conditions are a history, with old errors in it.
    inProgress: status.?state.orValue('') in ['initializing', 'stopping']
    current: status.?state.orValue('') == 'ready'
