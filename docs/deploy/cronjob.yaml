# Push the image from the Dockerfile to your registry, and name it below. Then create two Secrets:
#   kubectl -n reconcile create secret generic reconcile --from-env-file=reconcile.env
#     with RECONCILE_DATABASE_URL and RECONCILE_STATE_URL, and if you need them
#     RECONCILE_NOTIFY_URL, RECONCILE_SECRET_KEY and RECONCILE_SALT_KEY
#   kubectl -n reconcile create secret generic reconcile-config --from-file=config.yaml --from-file=kubeconfig
#     where config.yaml says `kubeconfig: kubeconfig` and names a context for each control plane
apiVersion: v1
kind: Namespace
metadata:
  name: reconcile
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
---
# It needs nothing from the cluster that it runs on.
apiVersion: v1
kind: ServiceAccount
metadata: {name: reconcile, namespace: reconcile}
automountServiceAccountToken: false
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: reconcile, namespace: reconcile}
spec:
  schedule: "*/15 * * * *"
  # reconcile has locks of its own, so neither a long rollout nor a pod that cannot start holds up later runs.
  concurrencyPolicy: Allow
  startingDeadlineSeconds: 600
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      # This also ends a Job whose pod never started. The next run resumes a rollout that was cut off.
      activeDeadlineSeconds: 14400
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: reconcile
          # Time to finish the requests under way.
          terminationGracePeriodSeconds: 120
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: reconcile
              image: reconcile:0.2.0
              command: [reconcile-job]
              args: [--yes, --quiet, --max-changes=20]
              envFrom:
                - secretRef: {name: reconcile}
              # Named one by one, so that no run starts without the store or without the config file.
              env:
                - name: RECONCILE_STATE_URL
                  valueFrom:
                    secretKeyRef: {name: reconcile, key: RECONCILE_STATE_URL}
                - name: RECONCILE_CONFIG
                  value: /etc/reconcile/config.yaml
              volumeMounts:
                - {name: config, mountPath: /etc/reconcile, readOnly: true}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
          volumes:
            - {name: config, secret: {secretName: reconcile-config}}
