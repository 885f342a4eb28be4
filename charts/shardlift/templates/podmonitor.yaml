{{- if .Values.monitoring.podMonitor.enabled }}
{{- range $part := list "engines" "pools" "proxies" "operator" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "shardlift.name" $ }}-{{ $part }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "shardlift.labels" $ | nindent 4 }}
    {{- with $.Values.monitoring.podMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- if eq $part "operator" }}
  selector:
    matchLabels: {{- include "shardlift.selector" $ | nindent 6 }}
  {{- else }}
  selector:
    {{- if eq $part "engines" }}
    # Of a replica that spans nodes, only the first pod has metrics.
    matchLabels: {shardlift.dev/role: engine, apps.kubernetes.io/pod-index: "0"}
    {{- else if eq $part "pools" }}
    matchLabels: {shardlift.dev/role: pool}
    {{- else }}
    matchExpressions:
      - {key: shardlift.dev/role, operator: In, values: [gateway, router, activator]}
    {{- end }}
  namespaceSelector: {{ ternary (dict "any" true) (dict "matchNames" $.Values.namespaces) (empty $.Values.namespaces) | toJson }}
  {{- end }}
  podMetricsEndpoints:
    - port: {{ ternary "metrics" "http" (eq $part "proxies") }}
      interval: {{ $.Values.monitoring.podMonitor.interval | quote }}
      # Otherwise a pod could report load under the name of another tenant's pod.
      honorLabels: false
{{- end }}
{{- end }}
