apiVersion: apps/v1
kind: Deployment
metadata:
  name: tunebase
spec:
  replicas: 2
  # An older release must stop before a newer one migrates the schema. Clients spool meanwhile.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: tunebase
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tunebase
    spec:
      automountServiceAccountToken: false
      # The server gives requests under way 20 s.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: tunebase-server
          ports:
            - name: http
              containerPort: 8750
          env:
            - name: TUNEBASE_DB
              valueFrom:
                secretKeyRef: {name: tunebase-server, key: db}
            - name: TUNEBASE_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: tunebase-server, key: admin-token}
          # The server listens only once it has migrated. This allows that an hour.
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 5
            failureThreshold: 720
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # Not /healthz, since a restart does not bring the database back.
          livenessProbe:
            tcpSocket: {port: http}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /data}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: data, emptyDir: {}}
