{{/* What every pod gets, the operator's too. */}}

{{/* A number, or nothing if the cluster chooses the user. */}}
{{- define "shardlift.user" -}}
{{- $user := .Values.pods.user }}
{{- if ne (toString $user) "none" }}{{ int64 $user }}{{ end -}}
{{- end }}

{{/* Only the certificates: no byte order mark, no comment, and no key that shares their file. */}}
{{- define "shardlift.ca" -}}
{{- with .Values.pods.ca }}
{{- $found := regexFindAll "-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----" . -1 }}
{{- $ca := join "\n" $found | replace "\r" "" }}
{{- if not $found }}
{{- fail "pods.ca holds no PEM certificate. Pass the file itself: --set-file pods.ca=ca.crt" }}
{{- else if gt (len $ca) 65536 }}
{{- fail "pods.ca is larger than 64 KiB. Give only your own authorities: the public ones stay trusted" }}
{{- end }}
{{- print $ca "\n" }}
{{- end }}
{{- end }}

{{/* As JSON, in both spellings, since programs differ in which they read. */}}
{{- define "shardlift.proxyVariables" -}}
{{- $proxy := .Values.pods.proxy }}
{{- $variables := dict }}
{{- if or $proxy.http $proxy.https (include "shardlift.proxySecrets" . | fromJson) }}
{{- $direct := concat (list "localhost" "127.0.0.1" ".svc" ".cluster.local") (regexSplit "[,\\s]+" $proxy.noProxy -1) }}
{{- range $name, $value := dict "HTTP_PROXY" $proxy.http "HTTPS_PROXY" $proxy.https "NO_PROXY" (compact $direct | uniq | join ",") }}
{{- if $value }}
{{- $_ := set $variables $name $value }}
{{- $_ := set $variables (lower $name) $value }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $variables }}
{{- end }}

{{/* As JSON: for each variable that comes from a Secret, the Secret's name and key. */}}
{{- define "shardlift.proxySecrets" -}}
{{- $proxy := .Values.pods.proxy }}
{{- $variables := dict }}
{{- range $scheme := list "http" "https" }}
{{- /* `--reuse-values` from the last release has neither Secret. */}}
{{- $secret := get $proxy (print $scheme "Secret") | default dict }}
{{- if $secret.name }}
{{- if get $proxy $scheme }}
{{- fail (printf "Set only one of pods.proxy.%s and pods.proxy.%sSecret" $scheme $scheme) }}
{{- end }}
{{- $entry := dict "name" $secret.name "key" ($secret.key | default "url") }}
{{- $_ := set $variables (print $scheme "_proxy") $entry }}
{{- $_ := set $variables (print $scheme "_proxy" | upper) $entry }}
{{- end }}
{{- end }}
{{- toJson $variables }}
{{- end }}

{{- define "shardlift.podDefaults" -}}
user: {{ include "shardlift.user" . | default "null" }}
env: {{ include "shardlift.proxyVariables" . }}
{{- with include "shardlift.proxySecrets" . | fromJson }}
secretEnv: {{ toJson . }}
{{- end }}
ca: {{ include "shardlift.ca" . | toJson }}
resources: {{ toJson .Values.pods.resources }}
{{- end }}
