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

{{- define "countersign.controlHost" -}}
{{ include "countersign.fullname" . }}-control.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "countersign.controlUrl" -}}
{{ .Values.proxy.controlUrl | default (printf "https://%s:7444" (include "countersign.controlHost" .)) }}
{{- end }}

{{/* Not empty if proxies use control's own TLS port. An operator who sets proxy.controlUrl has another way to control. */}}
{{- define "countersign.usesControlTls" -}}
{{ if not .Values.proxy.controlUrl }}true{{ end }}
{{- end }}

{{- define "countersign.controlTlsSecret" -}}
{{ .Values.control.tls.secret | default (printf "%s-control-tls" (include "countersign.fullname" .)) }}
{{- end }}
