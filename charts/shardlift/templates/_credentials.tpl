{{/*
The operator's credentials. Secrets are mounted, since the kubelet keeps files up to date and not
variables.
*/}}

{{- define "shardlift.prometheus" -}}
{{- $token := .Values.prometheus.bearerTokenSecret.name }}
{{- $login := .Values.prometheus.basicAuthSecret.name }}
{{- $region := .Values.prometheus.sigv4.region }}
{{- $keys := .Values.prometheus.sigv4.secretName }}
{{- if gt (len (compact (list $token $login $region))) 1 }}
{{- fail "Set only one of prometheus.bearerTokenSecret, prometheus.basicAuthSecret and prometheus.sigv4" }}
{{- end }}
{{- if and $keys (not $region) }}
{{- fail "prometheus.sigv4.region is not set. Pass the region of the workspace" }}
{{- end -}}
url: {{ .Values.prometheus.url | quote }}
{{- if .Values.prometheus.ca }}
caFile: /etc/shardlift/settings/prometheus-ca.crt
{{- end }}
{{- with .Values.prometheus.headers }}
headers:
  {{- range $name, $value := . }}
  {{- if eq (lower $name) "authorization" }}
  {{- fail "prometheus.headers are kept in a ConfigMap. For Authorization, use prometheus.bearerTokenSecret or prometheus.basicAuthSecret" }}
  {{- end }}
  {{ quote $name }}: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
  {{- end }}
{{- end }}
{{- if $token }}
tokenFile: /etc/shardlift/prometheus/token
{{- else if $login }}
basicAuth:
  usernameFile: /etc/shardlift/prometheus/username
  passwordFile: /etc/shardlift/prometheus/password
{{- else if $region }}
sigv4:
  region: {{ quote $region }}
  {{- if $keys }}
  secretFolder: /etc/shardlift/prometheus
  {{- end }}
{{- end }}
{{- end }}

{{/* The source of the volume with Prometheus's credentials. Empty if there are none. */}}
{{- define "shardlift.prometheus.secret" -}}
{{- $token := .Values.prometheus.bearerTokenSecret }}
{{- $login := .Values.prometheus.basicAuthSecret }}
{{- if $token.name -}}
{secretName: {{ quote $token.name }}, items: [{key: {{ quote $token.key }}, path: token}]}
{{- else if $login.name -}}
{secretName: {{ quote $login.name }}, items: [{key: {{ quote $login.usernameKey }}, path: username}, {key: {{ quote $login.passwordKey }}, path: password}]}
{{- else if .Values.prometheus.sigv4.secretName -}}
{secretName: {{ quote .Values.prometheus.sigv4.secretName }}}
{{- end }}
{{- end }}

{{/* The store's Secret arrives as it does in a loader: see `store_access`. */}}
{{- define "shardlift.credentials.env" -}}
{{- with .Values.store.secretName -}}
- {name: SHARDLIFT_NAMESPACE, value: {{ quote $.Release.Namespace }}}
- {name: SHARDLIFT_STORE_SECRET, value: {{ quote . }}}
- {name: SHARDLIFT_STORE_SECRET_DIR, value: /etc/shardlift/store}
{{- end }}
{{- end }}

{{- define "shardlift.credentials.envFrom" -}}
{{- $sources := list }}
{{- with .Values.store.secretName }}
{{- $secret := dict "name" . "optional" true }}
{{- $sources = list (dict "secretRef" $secret) (dict "secretRef" $secret "prefix" "SHARDLIFT_STORE_") }}
{{- end }}
{{- toJson $sources }}
{{- end }}

{{- define "shardlift.credentials.mounts" -}}
{{- if .Values.store.secretName -}}
- {name: store-secret, mountPath: /etc/shardlift/store, readOnly: true}
{{- end }}
{{- if include "shardlift.prometheus.secret" . }}
- {name: prometheus, mountPath: /etc/shardlift/prometheus, readOnly: true}
{{- end }}
{{- end }}

{{- define "shardlift.credentials.volumes" -}}
{{- with .Values.store.secretName -}}
- {name: store-secret, secret: {secretName: {{ quote . }}, optional: true}}
{{- end }}
{{- with include "shardlift.prometheus.secret" . }}
- {name: prometheus, secret: {{ . }}}
{{- end }}
{{- end }}
