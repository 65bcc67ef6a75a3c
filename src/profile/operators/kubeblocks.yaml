Cluster:
  # Components are named after their engine, and the first is the engine itself.
  plan:
    cpu_limits: spec.componentSpecs[0].resources.limits.cpu
    memory_limits: spec.componentSpecs[0].resources.limits.memory
    cpu_requests: spec.componentSpecs[0].resources.requests.cpu
    memory_requests: spec.componentSpecs[0].resources.requests.memory
  quantities:
    - spec.componentSpecs[0].volumeClaimTemplates[name=data].spec.resources.requests.storage
  versions:
    - spec.componentSpecs[0].serviceVersion
    - spec.componentSpecs[1].serviceVersion
    - spec.componentSpecs[2].serviceVersion
    - spec.componentSpecs[3].serviceVersion
  replicas: spec.componentSpecs[0].replicas
  pods:
    namespace: "{{ live.metadata.namespace }}"
    selector: "app.kubernetes.io/managed-by=kubeblocks,app.kubernetes.io/instance={{ live.metadata.name }}"
  health:
    # Ready stays true while it updates. The phase Failed follows the pods, and passes when they recover.
    inProgress: status.?phase.orValue('') in ['Creating', 'Updating', 'Stopping', 'Deleting']
    current: >-
      status.?phase.orValue('') == 'Running'
      && !status.?conditions.orValue([]).exists(c,
        c.type in ['ProvisioningStarted', 'ApplyResources'] && c.status == 'False')
