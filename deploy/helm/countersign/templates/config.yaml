{{- /* The ConfigMap that holds countersign.yaml and the files beside it. */ -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "countersign.metadata" (dict "root" . "component" "config") | nindent 2 }}
data:
  countersign.yaml: |
    {{- include "countersign.configuration" . | nindent 4 }}
  {{- range $path, $text := .Values.files }}
  {{ include "countersign.fileKey" $path | quote }}: {{ $text | quote }}
  {{- end }}
