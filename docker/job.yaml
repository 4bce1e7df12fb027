# Fits the published method on one GPU, from a folder of Parquet files in a bucket, and saves the model there.
# A pod that replaces a lost one finds the checkpoint in the bucket, and resumes the width search.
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
            - s3://example-bucket/train/
            - --target=y
            - --output=s3://example-bucket/model.gpf
            - --published
            - --checkpoint=s3://example-bucket/search.checkpoint
            # Unlike auto, this fails if the pod has no usable GPU.
            - --backend=cuda
          envFrom:
            # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL for a store other than Amazon's.
            - secretRef:
                name: gpuforest-bucket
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
          emptyDir: {}
