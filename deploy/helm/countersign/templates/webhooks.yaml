{{- /* Registers the injector's admission webhooks, in sidecar mode. */ -}}
{{- if eq .Values.mode "sidecar" }}
{{- $part := dict "root" . "component" "injector" }}
{{- $name := printf "%s-injector" (include "countersign.fullname" .) }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- /* The certificate is created in this file because the webhooks must name the same CA. */}}
{{- $tls := dict }}
{{- if .Values.injector.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "countersign.metadata" $part | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "countersign.metadata" $part | nindent 2 }}
spec:
  secretName: {{ $name }}
  commonName: countersign-injector
  dnsNames: [{{ $host }}]
  duration: 8760h
  # The certificate is its own CA. Keeping the key means that both the old and the new certificate are trusted while a
  # renewal propagates.
  isCA: true
  privateKey: { algorithm: ECDSA, rotationPolicy: Never }
  usages: [digital signature, cert sign, server auth]
  issuerRef: { name: {{ $name }} }
{{- else }}
{{- $tls = (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $tls }}
{{- $ca := genCAWithKey "Countersign injector CA" 3650 (genPrivateKey "ecdsa") }}
{{- $leaf := genSignedCertWithKey "countersign-injector" nil (list $host) 3650 $ca (genPrivateKey "ecdsa") }}
{{- $tls = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "countersign.metadata" $part | nindent 2 }}
type: kubernetes.io/tls
data:
  {{- toYaml $tls | nindent 2 }}
{{- end }}
{{- range $phase, $kind := dict "mutate" "Mutating" "validate" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: {{ include "countersign.clusterName" $ }}
  labels:
    {{- include "countersign.labels" $ | nindent 4 }}
  {{- if not $tls }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  {{- range $occasion := concat (list "namespace" "pod" "debug") (ternary (list "update") list (eq $phase "validate")) }}
  - name: {{ $occasion }}.{{ $phase }}.countersign.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    {{- if eq $phase "mutate" }}
    reinvocationPolicy: IfNeeded
    {{- end }}
    clientConfig:
      service: { name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}, port: 7443, path: /{{ $phase }} }
      {{- with $tls }}
      caBundle: {{ get . "ca.crt" }}
      {{- end }}
    {{- include (printf "countersign.occasion.%s" $occasion) $ | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
