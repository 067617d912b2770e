{{- /* The optional PodMonitor that has Prometheus scrape Countersign's pods and sidecars. */ -}}
{{- if .Values.monitoring.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "countersign.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml (merge (dict) .Values.monitoring.labels (include "countersign.labels" . | fromYaml)) | nindent 4 }}
spec:
  # A pod that is injected because of its namespace has none of our labels, so pods are selected by port name.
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
