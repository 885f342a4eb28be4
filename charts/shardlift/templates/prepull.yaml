{{- /* `--reuse-values` from the last release has no `prePull`, or only what `--set` adds. */}}
{{- $values := .Values.prePull | default dict }}
{{- if $values.enabled }}
{{- /* The name label differs from the operator's, whose selectors must not match these pods. */}}
{{- $selector := dict "app.kubernetes.io/name" "shardlift-prepull" "app.kubernetes.io/instance" .Release.Name }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "shardlift.name" . }}-prepull
  namespace: {{ .Release.Namespace }}
  labels: {{ include "shardlift.labels" . | fromYaml | merge (dict) $selector | toJson }}
spec:
  selector:
    matchLabels: {{ toJson $selector }}
  # These pods serve nothing, so no node needs to wait for another node's pull.
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 100%}}
  template:
    metadata:
      labels: {{ toJson $selector }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 5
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
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      # The kubelet's garbage collection never removes the image of a running container.
      containers:
        {{- range $number, $image := prepend ($values.extraImages | default list) .Values.engine.image | uniq }}
        - name: image-{{ $number }}
          image: {{ quote $image }}
          # A container's first process ignores SIGTERM unless it has a handler, and a shell runs
          # its handler at once only in `wait`.
          command: [sh, -c, 'trap "exit 0" TERM; sleep 2147483647 & wait $!']
          env:
            # CUDA's images set this to `all`, for which NVIDIA's runtime would add every GPU.
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          resources:
            requests: {cpu: 1m, memory: 8Mi}
            limits: {cpu: 100m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        {{- end }}
{{- end }}
