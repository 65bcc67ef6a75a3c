# Resources and replicas are in spec.values, where each chart has its own names for them.
HelmRelease:
  versions: [spec.chart.spec.version]
  pods:
    # The label that Helm recommends, with the release name that Flux chooses.
    namespace: "{{ live.spec.targetNamespace | default(live.metadata.namespace) }}"
    selector: >-
      app.kubernetes.io/instance={{ live.spec.releaseName | default(
      live.spec.targetNamespace ~ '-' ~ live.metadata.name if live.spec.targetNamespace is defined
      else live.metadata.name) }}
  health:
    # Reconciling stays true between the retries of a release that has failed.
    inProgress: >-
      status.?conditions.orValue([]).exists(c, c.type == 'Ready' && (c.status == 'Unknown'
        || c.?observedGeneration.orValue(metadata.generation) < metadata.generation))
      || (status.?conditions.orValue([]).exists(c, c.type == 'Reconciling' && c.status == 'True')
        && !status.conditions.exists(c, c.type == 'Ready' && c.status == 'False'))
    failed: >-
      status.?conditions.orValue([]).exists(c, c.type == 'Stalled' && c.status == 'True'
        && c.?observedGeneration.orValue(metadata.generation) == metadata.generation)
    current: status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
