# reconcile's config file. Every key is optional. Paths start from this file's folder.

# RECONCILE_DATABASE_URL keeps the password out of this file.
database_url: postgres://reconcile@db.example.com/portal?sslmode=verify-full

# The journal and force-delete's backups.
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
