groups:
  - name: reconcile
    rules:
      - alert: ReconcileNeedsAPerson
        expr: reconcile_instances{state=~"failed|halted|refused|stuck|missing"} > 0
        annotations:
          summary: "{{ $value }} {{ $labels.service }} instances on {{ $labels.control_plane }} are {{ $labels.state }}"
      - alert: ReconcileCannotSee
        expr: reconcile_instances{state="unknown"} > 0
        for: 30m
        annotations:
          summary: "{{ $labels.control_plane }} cannot be read"
      - alert: ReconcileDriftLasts
        expr: sum without (state) (reconcile_instances{state=~"drifted|busy|stale"}) > 0
        for: 6h
        annotations:
          summary: "{{ $labels.service }} on {{ $labels.control_plane }} is not converging; is it over --max-changes?"
      - alert: ReconcileCannotStart
        expr: reconcile_last_run_exit_code == 2
        for: 30m
        annotations:
          summary: reconcile cannot start; run reconcile check
      # The file is written when a run ends, so allow for your longest rollout.
      - alert: ReconcileHasNotSucceeded
        expr: time() - reconcile_last_success_timestamp_seconds > 6 * 3600 or absent(reconcile_last_run_timestamp_seconds)
        annotations:
          summary: No run of reconcile has succeeded in six hours
