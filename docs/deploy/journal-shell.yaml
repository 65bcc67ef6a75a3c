# The CronJob's settings and journal, to run `reconcile history` and `reconcile rollback` in.
apiVersion: v1
kind: Pod
metadata: {name: journal-shell, namespace: reconcile}
spec:
  restartPolicy: Never
  serviceAccountName: reconcile
  terminationGracePeriodSeconds: 1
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
      command: [sleep, 8h]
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
