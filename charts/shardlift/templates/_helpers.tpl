{{- define "shardlift.name" -}}
{{- if contains "shardlift" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-shardlift{{ end -}}
{{- end }}

{{- define "shardlift.selector" -}}
app.kubernetes.io/name: shardlift
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "shardlift.labels" -}}
{{ include "shardlift.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "shardlift.image" -}}
{{ required "image is not set. Build the Dockerfile, push it, and pass --set image=REGISTRY/shardlift:TAG" .Values.image }}
{{- end }}

{{/* Not empty when there is a standby. */}}
{{- define "shardlift.standby" -}}
{{- if gt (int .Values.operator.replicas) 1 }}true{{ end -}}
{{- end }}

{{/* What `shardlift operator` reads. */}}
{{- define "shardlift.settings" -}}
{{- $_ := required "store.uri is not set. Pass --set store.uri=s3://BUCKET, gs://BUCKET or az://CONTAINER" .Values.store.uri -}}
image: {{ include "shardlift.image" . | quote }}
workloadsImage: {{ .Values.workloads.image | default .Values.image | quote }}
store: {{ toJson .Values.store }}
pods: {{- include "shardlift.podDefaults" . | nindent 2 }}
namespaces: {{ toJson .Values.namespaces }}
scrapeAnnotations: {{ .Values.monitoring.scrapeAnnotations }}
lease:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ include "shardlift.name" . | quote }}
  {{- if not (include "shardlift.standby" .) }}
  sole: true
  {{- end }}
engine:
  image: {{ .Values.engine.image | quote }}
  args: {{ toJson .Values.engine.args }}
  env: {{ if not .Values.engine.env }}{}{{ end }}
    {{- range $name, $value := .Values.engine.env }}
    {{ quote $name }}: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
    {{- end }}
prometheus: {{- include "shardlift.prometheus" . | nindent 2 }}
{{- end }}

{{/* No reading of Secrets, no exec, and no write to a user's spec but the gate's own evaluation. */}}
{{- define "shardlift.rules" -}}
- apiGroups: [shardlift.dev]
  resources: [modeldeployments, modelbatches, modelgateways, enginepools]
  verbs: [get, list, watch]
- apiGroups: [shardlift.dev]
  resources:
    [modeldeployments/status, modelevaluations/status, modelbatches/status, modelgateways/status,
     enginepools/status]
  verbs: [patch]
- apiGroups: [shardlift.dev]
  resources: [modelevaluations]
  verbs: &manage [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [services]
  verbs: *manage
# A gateway's routes and a revision's adapters, which new pods need while the operator is down.
- apiGroups: [""]
  resources: [configmaps]
  verbs: *manage
# The key that gateways send to models that have keys of their own.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [apps]
  resources: [deployments, statefulsets]
  verbs: *manage
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: *manage
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: *manage
- apiGroups: [batch]
  resources: [jobs]
  verbs: *manage
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: *manage
# Patch annotates. Delete clears evicted pods and half-scheduled groups.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch, delete]
# Only an Event says why a Job cannot create its pod.
- apiGroups: [""]
  resources: [events]
  verbs: [list, create]
{{- end }}

{{- define "shardlift.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "shardlift.name" . }}
    namespace: {{ .Release.Namespace }}
{{- end }}
