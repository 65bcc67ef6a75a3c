# The waiting times assume a run every 15 minutes. Load both groups: each is silent where it does not apply.
groups:
  # From --metrics-file, through node_exporter's textfile collector.
  - name: reconcile
    rules:
      - alert: ReconcileHalted
        expr: reconcile_service_halted == 1
        annotations:
          summary: "A failure has halted {{ $labels.service }}; run reconcile status --attention"
      # The instances that a halt holds up are left to the alert above. Those that a rollback has blocked are not.
      - alert: ReconcileNeedsAPerson
        expr: |
          reconcile_instances{state=~"failed|refused|stuck"} > 0
          or (reconcile_instances{state="halted"} > 0 unless on (service) reconcile_service_halted == 1)
        for: 20m
        annotations:
          summary: "{{ $value }} {{ $labels.service }} instances on {{ $labels.control_plane }} are {{ $labels.state }}"
      - alert: ReconcileChangeAwaitsApproval
        expr: reconcile_instances_awaiting_approval > 0
        for: 20m
        annotations:
          summary: "A change to {{ $value }} {{ $labels.service }} instances on {{ $labels.control_plane }} waits for a person"
      # A new instance has its row before its object, and its object before it is ready.
      - alert: ReconcileInstanceMissing
        expr: reconcile_instance_trouble{trouble="missing"}
        for: 40m
        annotations:
          summary: "{{ $labels.id }} is in the portal, but not on its control plane"
      - alert: ReconcileInstanceUnhealthy
        expr: reconcile_instance_trouble{trouble="unhealthy"}
        for: 40m
        annotations:
          summary: "{{ $labels.id }} is unhealthy; run reconcile status {{ $labels.id }}"
      - alert: ReconcileCannotSee
        expr: reconcile_instances{state="unknown"} > 0
        for: 30m
        annotations:
          summary: "{{ $labels.control_plane }} cannot be read"
      - alert: ReconcileDriftLasts
        expr: |
          sum without (state) (reconcile_instances{state=~"drifted|busy|stale"})
          - reconcile_instances_awaiting_approval > 0
        for: 6h
        annotations:
          summary: "{{ $labels.service }} on {{ $labels.control_plane }} is not converging; run reconcile status"
      - alert: ReconcileCannotStart
        expr: reconcile_last_run_exit_code == 2
        for: 30m
        annotations:
          summary: reconcile cannot start; run reconcile check
      # A run that finds an instance missing exits 3, which says nothing on a portal that keeps adding new ones.
      - alert: ReconcileHasNotSucceeded
        expr: |
          time() - reconcile_last_run_timestamp_seconds > 6 * 3600
          or (
            time() - reconcile_last_success_timestamp_seconds > 6 * 3600
            unless on (job, instance) reconcile_instances{state="missing"} > 0
          )
        for: 40m
        annotations:
          summary: No run of reconcile has succeeded in six hours
      - alert: ReconcileIsAbsent
        expr: |
          absent(reconcile_last_run_timestamp_seconds)
          unless on () kube_cronjob_created{namespace="reconcile", cronjob="reconcile"}
        for: 40m
        annotations:
          summary: Prometheus sees neither reconcile's metrics file nor its CronJob

  # From kube-state-metrics. The CronJob writes no metrics file, and says what is wrong through `notify`.
  - name: reconcile-cronjob
    rules:
      # One failed Job is no alert, since a row may be a minute ahead of its object.
      - alert: ReconcileJobsFail
        expr: |
          time() - (
            kube_cronjob_status_last_successful_time{namespace="reconcile", cronjob="reconcile"}
            or kube_cronjob_created{namespace="reconcile", cronjob="reconcile"}
          ) > 3600
          unless on (namespace, cronjob) kube_cronjob_spec_suspend == 1
        for: 20m
        annotations:
          summary: No Job of reconcile has succeeded for over an hour; run reconcile status --attention
      - alert: ReconcileCronJobSuspended
        expr: kube_cronjob_spec_suspend{namespace="reconcile", cronjob="reconcile"} == 1
        for: 6h
        annotations:
          summary: The CronJob of reconcile has been suspended for six hours
