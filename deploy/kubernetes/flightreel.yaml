apiVersion: apps/v1
kind: Deployment
metadata:
  name: flightreel
spec:
  replicas: 2
  selector:
    matchLabels: {app: flightreel}
  template:
    metadata:
      labels: {app: flightreel}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: flightreel
          ports:
            - {name: http, containerPort: 4380}
          envFrom:
            - configMapRef: {name: flightreel-settings}
          env:
            # Named here, so that a pod without it fails instead of keeping runs to itself.
            - name: FLIGHTREEL_DB
              valueFrom:
                secretKeyRef: {name: flightreel, key: FLIGHTREEL_DB}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Time for the ingress to learn that this pod is leaving.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: flightreel
spec:
  selector: {app: flightreel}
  ports:
    - {name: http, port: 4380, targetPort: http}
