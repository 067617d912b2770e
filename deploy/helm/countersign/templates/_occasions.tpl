{{/* Defines when the API server calls the injector. While the injector is down, only these requests fail. */}}

{{/* Any value but "false" opts in, so that a pod labelled "True" or "yes" still gets the sidecar. */}}
{{- define "countersign.optedIn" -}}
matchExpressions:
  - { key: countersign/inject, operator: Exists }
  - { key: countersign/inject, operator: NotIn, values: ['false'] }
{{- end }}

{{- define "countersign.newPods" -}}
rules:
  - { operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
matchConditions:
  # The injector's own pods must be able to start while it is down, even if its namespace is labelled.
  - name: not-part-of-this-release
    expression: >-
      request.namespace != '{{ .Release.Namespace }}'
      || object.metadata.?labels[?'app.kubernetes.io/instance'].orValue('') != '{{ .Release.Name }}'
{{- end }}

{{/* Recognises an injected pod by its sidecar, because its label can be removed. */}}
{{- define "countersign.injectedPods" -}}
- name: injected
  expression: oldObject.spec.?initContainers.orValue([]).exists(c, c.name == 'countersign-proxy')
{{- end }}

{{- define "countersign.occasion.namespace" -}}
{{ include "countersign.newPods" . }}
namespaceSelector:
  {{- include "countersign.optedIn" . | nindent 2 }}
{{- end }}

{{- define "countersign.occasion.pod" -}}
{{ include "countersign.newPods" . }}
objectSelector:
  {{- include "countersign.optedIn" . | nindent 2 }}
namespaceSelector:
  matchExpressions:
    - { key: countersign/inject, operator: NotIn, values: ['true'] }
{{- end }}

{{- define "countersign.occasion.debug" -}}
rules:
  - { operations: [UPDATE], apiGroups: [''], apiVersions: [v1], resources: [pods/ephemeralcontainers] }
matchConditions:
  {{- include "countersign.injectedPods" . | nindent 2 }}
{{- end }}

{{- define "countersign.occasion.update" -}}
rules:
  - { operations: [UPDATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
matchConditions:
  {{- include "countersign.injectedPods" . | nindent 2 }}
  - name: an-image-changes
    expression: >-
      object.spec.?initContainers.orValue([]).map(c, c.?image.orValue(''))
      != oldObject.spec.?initContainers.orValue([]).map(c, c.?image.orValue(''))
{{- end }}
