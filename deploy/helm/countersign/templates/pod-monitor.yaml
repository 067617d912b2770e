{{- if .Values.monitoring.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "countersign.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml (merge (dict) .Values.monitoring.labels (include "countersign.labels" . | fromYaml)) | nindent 4 }}
spec:
  # A pod that its namespace opted in has no label of ours, so the port's name does the choosing.
  selector: {}
  namespaceSelector:
    {{- with .Values.monitoring.podMonitor.namespaces }}
    matchNames: {{ prepend . $.Release.Namespace | uniq | toJson }}
    {{- else }}
    any: true
    {{- end }}
  podMetricsEndpoints:
    - port: cs-metrics
      interval: {{ .Values.monitoring.podMonitor.interval }}
{{- end }}
