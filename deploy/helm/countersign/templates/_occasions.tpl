{{/* When the API server calls the injector. While the injector is down, these requests fail and no others do. */}}

{{/* Any value but "false" opts in, so that "True" or "yes" leaves no pod ungoverned. */}}
{{- define "countersign.optedIn" -}}
matchExpressions:
  - { key: countersign/inject, operator: Exists }
  - { key: countersign/inject, operator: NotIn, values: ['false'] }
{{- end }}

{{- define "countersign.newPods" -}}
rules:
  - { operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
matchConditions:
  # The injector must be able to start without itself, even if its own namespace is labelled.
  - name: not-part-of-this-release
    expression: >-
      request.namespace != '{{ .Release.Namespace }}'
      || object.metadata.?labels[?'app.kubernetes.io/instance'].orValue('') != '{{ .Release.Name }}'
{{- end }}

{{/* By what the pod holds and not by its label, which can be taken off. */}}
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
