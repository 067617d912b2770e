{{- define "countersign.injector" }}
volumeMounts:
  - { name: tls, mountPath: /run/countersign/tls, readOnly: true }
volumes:
  - name: tls
    secret: { secretName: {{ include "countersign.fullname" . }}-injector }
{{- end }}
{{- if eq .Values.mode "sidecar" }}
{{- include "countersign.server" (dict "root" . "component" "injector" "port" 7443 "own" (include "countersign.injector" . | fromYaml)) }}
{{- range without (.Values.agentNamespaces | default list) .Release.Namespace }}
{{- $name := $.Values.proxy.databaseSecret }}
{{- $url := dig "data" "url" "" (lookup "v1" "Secret" $.Release.Namespace $name) }}
{{- if not $url }}
{{- fail (printf "agentNamespaces: found no Secret %s with the key url in %s to copy. Create it first. helm template cannot read it: there, leave agentNamespaces empty and create the Secret in each namespace yourself." $name $.Release.Namespace) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name | quote }}
  namespace: {{ . | quote }}
  labels:
    {{- include "countersign.labels" $ | nindent 4 }}
data:
  url: {{ $url | quote }}
{{- end }}
{{- end }}
