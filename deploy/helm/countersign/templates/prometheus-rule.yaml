{{- /* The optional PrometheusRule that installs the alerts in alerts.yaml. */ -}}
{{- if .Values.monitoring.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "countersign.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml (merge (dict) .Values.monitoring.labels (include "countersign.labels" . | fromYaml)) | nindent 4 }}
spec:
  {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
