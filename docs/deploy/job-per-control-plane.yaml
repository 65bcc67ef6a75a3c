# One copy for each control plane, with zone-a replaced, beside the namespace, account and Secrets of
# cronjob.yaml. This applies every change on that control plane, however many instances it goes to.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: journal-zone-a, namespace: reconcile}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: reconcile-zone-a, namespace: reconcile}
spec:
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
          args: [--yes, --control-plane=zone-a]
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
        - {name: journal, persistentVolumeClaim: {claimName: journal-zone-a}}
