# The built-in kind profiles, in the form that `kinds:` takes in the config file.
# Those of other operators are in the folder `operators`.

VSHNForgejo.vshn.appcat.vshn.io:
  platform: crossplane
  pods: &instance-namespace
    # With another provider config the pods can be on another cluster, and those seen here are not the service's.
    namespace: >-
      {% if (live.metadata.labels | default({}))['appcat.vshn.io/provider-config'] | default('') in ['', 'local']
      %}{{ live.status.instanceNamespace }}{% endif %}
  plan: &nested-requests
    cpu_limits: spec.parameters.size.cpu
    memory_limits: spec.parameters.size.memory
    cpu_requests: spec.parameters.size.requests.cpu
    memory_requests: spec.parameters.size.requests.memory
  quantities: &disk [spec.parameters.size.disk]
  versions: &major-version [spec.parameters.service.majorVersion]
  replicas: &instances spec.parameters.instances
  pinned_image: &pin spec.parameters.maintenance.pinImageTag

VSHNPostgreSQL.vshn.appcat.vshn.io:
  platform: crossplane
  pods: *instance-namespace
  plan: *nested-requests
  quantities: *disk
  versions: *major-version
  replicas: *instances
  pinned_image: *pin

VSHNKeycloak.vshn.appcat.vshn.io: &appcat
  platform: crossplane
  pods: *instance-namespace
  plan: *nested-requests
  quantities: *disk
  versions: &version [spec.parameters.service.version]
  replicas: *instances
  pinned_image: *pin
VSHNMariaDB.vshn.appcat.vshn.io: *appcat
VSHNNextcloud.vshn.appcat.vshn.io: *appcat

VSHNMinio.vshn.appcat.vshn.io:
  platform: crossplane
  pods: *instance-namespace
  plan: *nested-requests
  quantities: *disk
  replicas: *instances
  pinned_image: *pin

VSHNGarage.vshn.appcat.vshn.io:
  platform: crossplane
  pods: *instance-namespace
  plan: *nested-requests
  quantities: *disk
  versions: *version
  replicas: *instances

VSHNRedis.vshn.appcat.vshn.io:
  platform: crossplane
  pods: *instance-namespace
  plan: &flat-requests
    cpu_limits: spec.parameters.size.cpuLimits
    memory_limits: spec.parameters.size.memoryLimits
    cpu_requests: spec.parameters.size.cpuRequests
    memory_requests: spec.parameters.size.memoryRequests
  quantities: *disk
  versions: *version
  replicas: *instances
  pinned_image: *pin
  # A whole redis.conf, which can hold passwords in many forms.
  sensitive: [spec.parameters.service.redisSettings]

VSHNOpenBao.vshn.appcat.vshn.io:
  platform: crossplane
  pods: *instance-namespace
  plan: *flat-requests
  quantities: *disk
  replicas: *instances
  pinned_image: *pin

CodeyInstance.codey.io:
  platform: crossplane
  pods: *instance-namespace
  plan:
    plan: spec.parameters.size.plan
  versions: *major-version

ServiceInstance.servicecatalog.k8s.io:
  platform: service-catalog
  plan:
    # The platform moves this to servicePlanExternalName for a namespaced broker.
    plan: spec.clusterServicePlanExternalName

CFServiceInstance.korifi.cloudfoundry.org:
  platform: korifi
  plan:
    plan_id: spec.planGuid
