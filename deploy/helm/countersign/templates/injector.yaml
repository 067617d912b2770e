{{- define "countersign.injector" }}
volumeMounts:
  - { name: tls, mountPath: /run/countersign/tls, readOnly: true }
volumes:
  - name: tls
    secret: { secretName: {{ include "countersign.fullname" . }}-injector }
{{- end }}
{{- if eq .Values.mode "sidecar" }}
{{- include "countersign.server" (dict "root" . "component" "injector" "port" 7443 "own" (include "countersign.injector" . | fromYaml)) }}
{{- end }}
