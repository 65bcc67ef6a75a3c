# This entry is for every kind of the group, and the others add to it.
"*":
  pods:
    namespace: "{{ live.metadata.namespace }}"
    selector: "apps.cozystack.io/application.kind={{ row.kind }},apps.cozystack.io/application.name={{ live.metadata.name }}"
  health:
    # Ready is only about the Helm release. Kinds without a workload monitor have no WorkloadsReady.
    inProgress: status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'Unknown')
    current: >-
      status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
      && !status.conditions.exists(c, c.type == 'WorkloadsReady' && c.status != 'True')

Postgres: &versioned
  # Cozystack derives the requests from the limits.
  plan: &limits
    cpu_limits: spec.resources.cpu
    memory_limits: spec.resources.memory
  quantities: [spec.size]
  versions: [spec.version]
  replicas: spec.replicas
MariaDB: *versioned
MongoDB: *versioned
OpenSearch: *versioned
RabbitMQ: *versioned
Redis: *versioned

ClickHouse: &unversioned
  plan: *limits
  quantities: [spec.size]
  replicas: spec.replicas
OpenBAO: *unversioned
Qdrant: *unversioned

NATS: &diskless
  plan: *limits
  replicas: spec.replicas
TCPBalancer: *diskless
VPN: *diskless

FoundationDB:
  plan: *limits

Kafka:
  plan:
    cpu_limits: spec.kafka.resources.cpu
    memory_limits: spec.kafka.resources.memory
  quantities: [spec.kafka.size]
  replicas: spec.kafka.replicas

Kubernetes:
  versions: [spec.version]
