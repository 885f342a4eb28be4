{{- $name := include "shardlift.name" . }}
{{- $standby := include "shardlift.standby" . }}
{{- $settings := include "shardlift.settings" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "shardlift.labels" . | nindent 4 }}
data:
  settings.yaml: | {{- $settings | nindent 4 }}
  ca.crt: {{ include "shardlift.ca" . | quote }}
  prometheus-ca.crt: {{ .Values.prometheus.ca | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "shardlift.labels" . | nindent 4 }}
spec:
  {{- if $standby }}
  replicas: {{ .Values.operator.replicas }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  {{- else }}
  # A sole operator needs no capacity for a second pod, even in an upgrade.
  replicas: 1
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "shardlift.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "shardlift.selector" . | nindent 8 }}
        {{- with .Values.operator.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
        shardlift.dev/settings: {{ print $settings .Values.prometheus.ca | sha256sum }}
        {{- if .Values.monitoring.scrapeAnnotations }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        {{- with include "shardlift.user" . }}
        runAsUser: {{ . }}
        runAsGroup: {{ . }}
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with .Values.operator.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.operator.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.operator.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- if $standby }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "shardlift.selector" . | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
      {{- end }}
      containers:
        - name: operator
          image: {{ include "shardlift.image" . | quote }}
          command: [python, -m, shardlift_operator, operator]
          args: [--settings=/etc/shardlift/settings/settings.yaml, --host=]
          env:
            - {name: HOME, value: /tmp}
            {{- if include "shardlift.ca" . }}
            - {name: SHARDLIFT_CA_FILE, value: /etc/shardlift/settings/ca.crt}
            {{- end }}
            {{- range $variable, $value := include "shardlift.proxyVariables" . | fromJson }}
            {{- /* The client knows no ranges, so the API server's own address must be listed. */}}
            {{- $api := ternary ",$(KUBERNETES_SERVICE_HOST)" "" (eq (upper $variable) "NO_PROXY") }}
            - {name: {{ $variable }}, value: {{ print (replace "$" "$$" $value) $api | quote }}}
            {{- end }}
            {{- range $variable, $entry := include "shardlift.proxySecrets" . | fromJson }}
            - {name: {{ $variable }}, valueFrom: {secretKeyRef: {{ toJson $entry }}}}
            {{- end }}
            {{- include "shardlift.credentials.env" . | nindent 12 }}
          envFrom: {{ include "shardlift.credentials.envFrom" . }}
          ports:
            - {name: http, containerPort: 8080}
          # On a busy node, the imports alone can outlast the liveness probe.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 600
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.operator.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/shardlift/settings, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- include "shardlift.credentials.mounts" . | nindent 12 }}
      volumes:
        - {name: settings, configMap: {name: {{ $name }}}}
        - {name: tmp, emptyDir: {}}
        {{- include "shardlift.credentials.volumes" . | nindent 8 }}
