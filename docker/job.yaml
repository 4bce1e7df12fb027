# Fits the published method on one GPU. Put train.csv on the volume first.
# A pod that replaces a lost one finds the checkpoint there, and resumes the width search.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: gpuforest-work
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gpuforest-fit
spec:
  backoffLimit: 3
  podFailurePolicy:
    rules:
      # Evictions and preemptions do not use up the retries.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: fit
          image: registry.example.com/gpuforest:rapids
          args:
            - fit
            - train.csv
            - --target=y
            - --output=model.gpf
            - --published
            - --checkpoint=search.checkpoint
            # Unlike auto, this fails if the pod has no usable GPU.
            - --backend=cuda
          resources:
            requests:
              cpu: "2"
              memory: 8Gi
            limits:
              memory: 8Gi
              nvidia.com/gpu: 1
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: work
              mountPath: /work
      volumes:
        - name: work
          persistentVolumeClaim:
            claimName: gpuforest-work
