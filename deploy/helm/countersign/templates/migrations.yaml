{{- /* The Job that migrates the database before each install and upgrade. */ -}}
{{- if .Values.migrations.enabled }}
{{- $part := dict "root" . "component" "migrate" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "countersign.metadata" $part | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    # A failed Job is kept, so that its log can be read.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "countersign.selector" $part | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "countersign.podSpec" . | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: Never
      containers:
        - name: migrate
          {{- include "countersign.container" . | nindent 10 }}
          args: [db, migrate]
          envFrom:
            - secretRef: { name: {{ .Values.migrations.secret | default .Values.control.secret | quote }} }
          resources:
            {{- toYaml .Values.control.resources | nindent 12 }}
{{- end }}
