{{/* What the chart's own pods share. They all meet the Restricted Pod Security Standard. */}}

{{- define "countersign.metadata" -}}
name: {{ include "countersign.fullname" .root }}-{{ .component }}
namespace: {{ .root.Release.Namespace }}
labels:
  {{- include "countersign.labels" .root | nindent 2 }}
  app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "countersign.selector" -}}
{{ include "countersign.selectorLabels" .root }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "countersign.podSpec" -}}
enableServiceLinks: false
securityContext:
  runAsUser: 7480
  runAsGroup: 7480
  fsGroup: 7480
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- end }}

{{- define "countersign.container" -}}
image: {{ include "countersign.image" . | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* A server's Deployment, Service and disruption budget. `own` has its env, envFrom, volumeMounts and volumes. */}}
{{- define "countersign.server" -}}
{{- $values := get .root.Values .component }}
{{- $usesTls := include "countersign.usesControlTls" .root }}
{{- $servesTls := and $usesTls (eq .component "control") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "countersign.metadata" . | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels:
      {{- include "countersign.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "countersign.selector" . | nindent 8 }}
      annotations:
        checksum/files: {{ list (include "countersign.configuration" .root) .root.Values.files | toJson | sha256sum }}
        {{- with .root.Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "countersign.podSpec" .root | nindent 6 }}
      {{- if .own.serviceAccountName }}
      serviceAccountName: {{ .own.serviceAccountName }}
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "countersign.selector" . | nindent 14 }}
      containers:
        - name: {{ .component }}
          {{- include "countersign.container" .root | nindent 10 }}
          args: [{{ .component }}]
          # Where countersign.yaml is, so that `kubectl exec` needs no --config either.
          workingDir: /run/countersign/config
          {{- range $key := list "env" "envFrom" }}
          {{- with get $.own $key }}
          {{ $key }}:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- end }}
          ports:
            - { name: {{ .component }}, containerPort: {{ .port }} }
            {{- if $servesTls }}
            - { name: control-tls, containerPort: 7444 }
            {{- end }}
            - { name: cs-metrics, containerPort: 7482 }
          startupProbe:
            httpGet: { path: /readyz, port: cs-metrics }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: cs-metrics }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: cs-metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # A Service goes on sending for a moment after a pod is told to stop.
            preStop:
              exec: { command: [sleep, '5'] }
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          volumeMounts:
            - { name: config, mountPath: /run/countersign/config, readOnly: true }
            {{- if $usesTls }}
            - { name: control-tls, mountPath: /run/countersign/control-tls, readOnly: true }
            {{- end }}
            {{- with .own.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "countersign.fullname" .root }}-config
            items:
              - { key: countersign.yaml, path: countersign.yaml }
              {{- range $path, $_ := .root.Values.files }}
              - { key: {{ include "countersign.fileKey" $path | quote }}, path: {{ $path | quote }} }
              {{- end }}
        {{- if $usesTls }}
        - name: control-tls
          secret:
            secretName: {{ include "countersign.controlTlsSecret" .root | quote }}
            {{- if not $servesTls }}
            # Only control gets the key.
            items: [{ key: ca.crt, path: ca.crt }]
            {{- end }}
        {{- end }}
        {{- with .own.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "countersign.metadata" . | nindent 2 }}
spec:
  {{- with $values.clusterIP }}
  clusterIP: {{ . | quote }}
  {{- end }}
  selector:
    {{- include "countersign.selector" . | nindent 4 }}
  ports:
    - { name: {{ .component }}, port: {{ .port }}, targetPort: {{ .component }} }
    {{- if $servesTls }}
    - { name: control-tls, port: 7444, targetPort: control-tls }
    {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "countersign.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "countersign.selector" . | nindent 6 }}
{{- end }}
