apiVersion: apps/v1
kind: Deployment
metadata:
  name: livefactors
spec:
  replicas: 2 # One learns, and the other stands by. More would not learn faster.
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app.kubernetes.io/name: livefactors }
  template:
    metadata:
      labels: { app.kubernetes.io/name: livefactors }
    spec:
      automountServiceAccountToken: false
      # A Service named livefactors-metrics would otherwise set LIVEFACTORS_METRICS_PORT.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: livefactors }
      containers:
        - name: worker
          image: livefactors
          args: [worker]
          envFrom:
            - configMapRef: { name: livefactors }
            - secretRef: { name: livefactors }
          ports:
            - { name: metrics, containerPort: 9464 }
          # A new pod compiles its kernel first.
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          # Memory is all the items plus the cache of users. A standby needs it when it takes over.
          resources:
            requests: { cpu: "1", memory: 1536Mi }
            limits: { memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: scratch
          emptyDir: { sizeLimit: 256Mi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: livefactors
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: livefactors }
---
# One address for each worker, for Prometheus to find.
apiVersion: v1
kind: Service
metadata:
  name: livefactors
  labels: { app.kubernetes.io/name: livefactors }
spec:
  clusterIP: None
  publishNotReadyAddresses: true # An outage is when the metrics matter most.
  selector: { app.kubernetes.io/name: livefactors }
  ports:
    - { name: metrics, port: 9464, targetPort: metrics }
