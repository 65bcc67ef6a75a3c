Elasticsearch:
  # By name, so that a cluster with node sets for several roles is refused rather than sized by a guess.
  plan:
    cpu_limits: spec.nodeSets[name=default].podTemplate.spec.containers[name=elasticsearch].resources.limits.cpu
    memory_limits: spec.nodeSets[name=default].podTemplate.spec.containers[name=elasticsearch].resources.limits.memory
    cpu_requests: spec.nodeSets[name=default].podTemplate.spec.containers[name=elasticsearch].resources.requests.cpu
    memory_requests: spec.nodeSets[name=default].podTemplate.spec.containers[name=elasticsearch].resources.requests.memory
  quantities:
    - spec.nodeSets[name=default].volumeClaimTemplates[0].spec.resources.requests.storage
  versions: [spec.version, spec.image]
  replicas: spec.nodeSets[name=default].count
  pods:
    namespace: "{{ live.metadata.namespace }}"
    selector: "elasticsearch.k8s.elastic.co/cluster-name={{ live.metadata.name }}"
  health:
    inProgress: status.?phase.orValue('') in ['ApplyingChanges', 'MigratingData']
    failed: status.?phase.orValue('') == 'Invalid'
    current: status.?phase.orValue('') == 'Ready' && status.?health.orValue('') == 'green'
