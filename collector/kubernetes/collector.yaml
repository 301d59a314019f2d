# Servers send OTLP to http://mcp-otel-collector.NAMESPACE:4318. Nothing here authenticates.
apiVersion: v1
kind: Service
metadata:
  name: mcp-otel-collector
spec:
  selector:
    app.kubernetes.io/name: mcp-otel-collector
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc, appProtocol: grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mcp-otel-collector
spec:
  serviceName: mcp-otel-collector
  replicas: 2 # Each adds up the exports that reach it, and the dashboards add up the replicas.
  selector:
    matchLabels:
      app.kubernetes.io/name: mcp-otel-collector
  template:
    metadata:
      labels:
        app.kubernetes.io/name: mcp-otel-collector
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001 # A new volume belongs to root.
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: collector
          image: otel/opentelemetry-collector-contrib:0.165.0
          args: ["--config=/etc/otelcol-contrib/config.yaml"]
          envFrom:
            - configMapRef:
                name: mcp-otel-backends
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: totals, containerPort: 8889}
            - {name: own-metrics, containerPort: 8888}
            - {name: health, containerPort: 13133}
          readinessProbe:
            httpGet: {path: /, port: health}
          livenessProbe:
            httpGet: {path: /, port: health}
            initialDelaySeconds: 30
            failureThreshold: 6
          lifecycle:
            # Totals are in memory, so stay for two scrapes after the Service stops sending here.
            preStop:
              sleep: {seconds: 35}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 512Mi} # Above the memory_limiter's limit_mib.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/otelcol-contrib, readOnly: true}
            - {name: queue, mountPath: /var/lib/otelcol}
      volumes:
        - name: config
          configMap:
            name: mcp-otel-collector
  volumeClaimTemplates:
    - metadata:
        name: queue
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 5Gi # Two queues of 1 GiB, and room to compact them.
