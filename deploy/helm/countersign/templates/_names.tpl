{{/* The start of every name. It leaves room for the longest ending in a Service's 63 characters. */}}
{{- define "countersign.fullname" -}}
{{- ternary .Release.Name (printf "%s-countersign" .Release.Name) (contains "countersign" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* For what is outside the release's namespace, where two releases of one name could meet. */}}
{{- define "countersign.clusterName" -}}
{{ include "countersign.fullname" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "countersign.selectorLabels" -}}
app.kubernetes.io/name: countersign
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "countersign.labels" -}}
{{ include "countersign.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "countersign.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "countersign.controlUrl" -}}
{{ .Values.proxy.controlUrl | default (printf "http://%s-control.%s.svc:7481" (include "countersign.fullname" .) .Release.Namespace) }}
{{- end }}
