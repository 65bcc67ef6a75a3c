Cluster:
  plan:
    cpu_limits: spec.resources.limits.cpu
    memory_limits: spec.resources.limits.memory
    cpu_requests: spec.resources.requests.cpu
    memory_requests: spec.resources.requests.memory
  quantities: [spec.storage.size, spec.walStorage.size]
  versions: [spec.imageName, spec.imageCatalogRef.major]
  replicas: spec.instances
  pods:
    namespace: "{{ live.metadata.namespace }}"
    selector: "cnpg.io/cluster={{ live.metadata.name }},cnpg.io/podRole=instance"
  health:
    # It reports no generation, but status.image shows whether it has seen a new image.
    inProgress: >-
      status.?phase.orValue('') in [
        'Setting up primary', 'Creating a new replica', 'Switchover in progress', 'Failing over',
        'Upgrading cluster', 'Upgrading Postgres major version', 'Cluster upgrade delayed',
        'Waiting for user action', 'Online upgrade in progress', 'Applying configuration',
        'Primary instance is being restarted in-place', 'Primary instance is being restarted without a switchover',
        'Promoting to primary cluster'
      ]
      || (status.?phase.orValue('') == 'Cluster in healthy state'
        && has(status.image) && has(spec.imageName) && status.image != spec.imageName)
    current: >-
      status.?phase.orValue('') == 'Cluster in healthy state'
      && status.?readyInstances.orValue(0) >= status.?instances.orValue(0)
      && !status.?conditions.orValue([]).exists(c,
        (c.type == 'Ready' && c.status != 'True') || (c.type == 'cnpg.io/hibernation' && c.status == 'True'))
