# reconcile's config file. Every key is optional. Paths start from this file's folder.

# RECONCILE_DATABASE_URL keeps the password out of this file.
database_url: postgres://reconcile@db.example.com/portal

# The state store that the team and cron share. RECONCILE_STATE_URL replaces it.
state_url: postgres://reconcile@db.example.com/reconcile

# Where force-delete's backups go, and the state store if there is no state_url.
state_dir: ~/.local/state/reconcile

# For credentials that the portal stores encrypted. Every pair is tried.
# RECONCILE_SECRET_KEY and RECONCILE_SALT_KEY replace these lists.
encryption:
  secret_keys: [the-new-key, the-old-key]
  salt_keys: [the-salt]

# For a portal with other tables than the built-in queries read.
queries:
  control_planes: SELECT label AS name, login AS credentials FROM sites
  instances: |
    SELECT site AS control_plane, project AS namespace, slug AS name,
           'example.com/v1' AS api_version, 'Widget' AS kind,
           overrides AS hardcoded, cores AS cpu_limits, customer AS organization
    FROM subscriptions

# Log in with a kubeconfig context in place of the portal's credentials.
kubeconfig: ~/.kube/config
control_planes:
  zone-a:
    context: production-a

# What reconcile must know about a kind. AppCat, service-catalog and Korifi are built in.
kinds:
  Widget.example.com:
    platform: generic
    plan:
      cpu_limits: spec.resources.cpu
    quantities: [spec.storage]
    versions: [spec.version]
    replicas: spec.replicas
    pinned_image: spec.imageTag
    sensitive: [spec.licence]
    proof: {spec: spec.version, status: status.currentVersion}
    annotations:
      example.com/replicas: "{{ live.spec.replicas | default(1) }}"

# Annotations for instances of every kind.
annotations:
  example.com/customer: "{{ row.organization }}"

# Instances that are shown, but never written.
holds:
  - organization: acme
    reason: frozen for their audit
  - {instance: git, only: hardcoded, until: 2027-03-01 08:00 UTC, reason: stays on its version for a migration}

# The order in which a change goes out. An instance is in the first stage that fits, and the rest go last.
stages:
  - {name: staging, control_plane: staging, bake: 24h}
  - {name: free, where: plan=free}

# When a write to spec may start. Every entry that fits an instance must be open.
windows:
  - open: Sat-Thu 00:00-24:00 Europe/Zurich
  - organization: bern
    open: ["Tue,Wed 22:00-04:00 Europe/Zurich", "Sun 06:00 for 3h UTC"]
  # AppCat's own maintenance slot, in UTC: the one that the customer has set, or else the one that AppCat chose.
  - kind: [VSHNForgejo, VSHNPostgreSQL]
    open: >-
      {% set own = live.spec.parameters.maintenance | default({}) %}
      {{ own.dayOfWeek if "dayOfWeek" in own else live.status.schedules.maintenance.dayOfWeek }}
      {{ own.timeOfDay if "timeOfDay" in own else live.status.schedules.maintenance.timeOfDay }}
      for 4h

# An incoming webhook of Slack or Mattermost. RECONCILE_NOTIFY_URL keeps it out of this file.
notify:
  url: https://chat.example.com/hooks/the-key

# Defaults for flags. These are the built-in ones, apart from max_changes, which has none.
defaults:
  request_timeout: 30s
  concurrency: 32
  waves: 1,10%
  max_in_flight: 50
  max_failures: 0
  max_changes: 500
  timeout: 15m
  # Setting it also replaces the 5m that the canary of a new version gets.
  # soak: 30s
  answer_timeout: 15m
  grace: 30s
  events: false
  expand: false
  color: auto
