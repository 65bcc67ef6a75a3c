# Resources and replicas are in the Helm values. The pods can be on any cluster, and status.health follows them.
Application:
  versions: [spec.source.targetRevision]
  health:
    # Each status write raises the generation, so only comparedTo shows which spec the status is about.
    # That copy lacks the fields that are false or empty, and so cannot be compared as a whole.
    inProgress: >-
      status.?operationState.?phase.orValue('') in ['Running', 'Terminating']
      || status.?health.?status.orValue('') == 'Progressing'
      || (status.?sync.?status.orValue('') == 'Synced' && has(status.sync.comparedTo) && [
        [spec, status.sync.comparedTo].map(side, side.?sources.orValue([side.?source.orValue({})]).map(source, [
          source.?targetRevision.orValue(''),
          source.?helm.?values.orValue(''),
          source.?helm.?valuesObject.orValue({}),
          source.?helm.?parameters.orValue([]).map(p, [p.?name.orValue(''), p.?value.orValue('')])
        ]))
      ].exists(sides, sides[0] != sides[1]))
    current: >-
      status.?health.?status.orValue('') == 'Healthy'
      && status.?sync.?status.orValue('') == 'Synced'
      && !(status.?operationState.?phase.orValue('') in ['Failed', 'Error'])
      && !status.?conditions.orValue([]).exists(c, c.type.endsWith('Error'))
