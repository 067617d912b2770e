{{- /* Defines the names, labels and URLs that the other templates share. */ -}}
{{/* The prefix of every name. It is truncated so that the longest suffix fits in a Service's 63 characters. */}}
{{- define "countersign.fullname" -}}
{{- ternary .Release.Name (printf "%s-countersign" .Release.Name) (contains "countersign" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* For cluster-wide objects. It includes the namespace, since releases in two namespaces can share a name. */}}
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

{{/* Not empty if proxies use control's own TLS port. If proxy.controlUrl is set, they use that URL instead. */}}
{{- define "countersign.usesControlTls" -}}
{{ if not .Values.proxy.controlUrl }}true{{ end }}
{{- end }}

{{- define "countersign.controlTlsSecret" -}}
{{ .Values.control.tls.secret | default (printf "%s-control-tls" (include "countersign.fullname" .)) }}
{{- end }}
