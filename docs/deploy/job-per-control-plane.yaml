# One copy for each control plane, with zone-a replaced, beside the namespace, account and Secrets of
# cronjob.yaml. This applies every change on that control plane, however many instances it goes to.
# podFailurePolicy needs Kubernetes 1.26.
apiVersion: batch/v1
kind: Job
metadata: {name: reconcile-zone-a, namespace: reconcile}
spec:
  activeDeadlineSeconds: 86400
  backoffLimit: 0
  # After an eviction, a new pod resumes the rollout.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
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
          args: [--yes, --control-plane=zone-a]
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
