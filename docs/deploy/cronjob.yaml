# Push the image from the Dockerfile to your registry, and name it below. Then create two Secrets:
#   kubectl -n reconcile create secret generic reconcile --from-env-file=reconcile.env
#     with RECONCILE_DATABASE_URL and, if needed, RECONCILE_SECRET_KEY and RECONCILE_SALT_KEY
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
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: journal, namespace: reconcile}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: reconcile, namespace: reconcile}
spec:
  schedule: "*/15 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # The next run resumes.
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
            fsGroup: 65532
            # Otherwise each mount would open the journal to the group.
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: reconcile
              image: reconcile:0.1.0
              args: [--yes, --quiet, --max-changes=20]
              envFrom:
                - secretRef: {name: reconcile}
              volumeMounts:
                - {name: config, mountPath: /etc/reconcile, readOnly: true}
                - {name: journal, mountPath: /var/lib/reconcile}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
          volumes:
            - {name: config, secret: {secretName: reconcile-config}}
            - {name: journal, persistentVolumeClaim: {claimName: journal}}
