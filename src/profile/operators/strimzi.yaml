Kafka:
  versions: [spec.kafka.version]
  pods:
    namespace: "{{ live.metadata.namespace }}"
    selector: "strimzi.io/kind=Kafka,strimzi.io/cluster={{ live.metadata.name }}"
  health:
    # NotReady is not final: the operator tries again every two minutes.
    inProgress: >-
      status.?conditions.orValue([]).exists(c, c.type == 'NotReady' && c.?reason.orValue('') == 'Creating')
    current: >-
      status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
      && !status.conditions.exists(c, c.type in ['NotReady', 'ReconciliationPaused'] && c.status == 'True')

# A pool's status has only a generation and warnings, so its pods are its signal.
KafkaNodePool:
  plan:
    cpu_limits: spec.resources.limits.cpu
    memory_limits: spec.resources.limits.memory
    cpu_requests: spec.resources.requests.cpu
    memory_requests: spec.resources.requests.memory
  quantities: [spec.storage.size]
  replicas: spec.replicas
  pods:
    namespace: "{{ live.metadata.namespace }}"
    selector: "strimzi.io/cluster={{ live.metadata.labels['strimzi.io/cluster'] }},strimzi.io/pool-name={{ live.metadata.name }}"
