# Needs the Dask operator, the image of deploy/Dockerfile in your registry, and two secrets:
#   kubectl create secret generic spectile-tls --from-file=deploy/secrets/dask.pem \
#     --from-file=deploy/secrets/dask.key --from-file=deploy/secrets/dask-in-container.yaml
#   kubectl create secret generic spectile-store --from-env-file=FILE_WITH_YOUR_S3_KEYS
# Pods then use --scheduler tls://spectile-scheduler:8786 --store s3://BUCKET/store.zarr
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: spectile
spec:
  scheduler:
    spec:
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      volumes:
        - {name: tls, secret: {secretName: spectile-tls, defaultMode: 288}} # 0440
      containers:
        - name: scheduler
          image: spectile
          # To scale down, the operator must get an answer on http-dashboard. The settings among
          # the secrets give that server no pages, and the operator then removes the newest workers.
          args: [dask, scheduler, --protocol, tls, --no-dashboard, --dashboard-address, ":8787"]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe: {tcpSocket: {port: tcp-comm}}
          volumeMounts: [{name: tls, mountPath: /secrets, readOnly: true}]
    service:
      type: ClusterIP
      selector: {dask.org/cluster-name: spectile, dask.org/component: scheduler}
      ports:
        - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
        - {name: http-dashboard, protocol: TCP, port: 8787, targetPort: http-dashboard}
  worker:
    replicas: 4
    spec:
      securityContext: {runAsNonRoot: true, fsGroup: 1000}
      volumes:
        - {name: tls, secret: {secretName: spectile-tls, defaultMode: 288}}
      containers:
        - name: worker
          image: spectile
          # The address is spelt out, since the one that the operator gives starts with tcp://.
          args: [dask, worker, "tls://spectile-scheduler:8786", --name, $(DASK_WORKER_NAME),
                 --nthreads, "8", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
          envFrom: [{secretRef: {name: spectile-store}}]
          resources:
            requests: {cpu: "8", memory: 8Gi}
            limits: {memory: 8Gi}
          volumeMounts: [{name: tls, mountPath: /secrets, readOnly: true}]
