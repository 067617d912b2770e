{{- /* The certificate that control shows to proxies. A sidecar keeps the CA that its pod was created with, so the CA must last. */}}
{{- if and (include "countersign.usesControlTls" .) (not .Values.control.tls.secret) }}
{{- $part := dict "root" . "component" "control-tls" }}
{{- $name := include "countersign.controlTlsSecret" . }}
{{- $host := include "countersign.controlHost" . }}
{{- if or .Values.control.tls.certManager .Values.injector.certManager.enabled }}
{{- $base := include "countersign.fullname" . }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "countersign.metadata" (dict "root" . "component" "control-root") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "countersign.metadata" (dict "root" . "component" "control-ca") | nindent 2 }}
spec:
  secretName: {{ $base }}-control-ca
  commonName: Countersign control CA
  duration: 87600h
  isCA: true
  privateKey: { algorithm: ECDSA, rotationPolicy: Never }
  issuerRef: { name: {{ $base }}-control-root }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "countersign.metadata" (dict "root" . "component" "control-ca") | nindent 2 }}
spec:
  ca: { secretName: {{ $base }}-control-ca }
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "countersign.metadata" $part | nindent 2 }}
spec:
  secretName: {{ $name }}
  commonName: countersign-control
  dnsNames: [{{ $host }}]
  privateKey: { algorithm: ECDSA }
  usages: [digital signature, server auth]
  issuerRef: { name: {{ $base }}-control-ca }
{{- else }}
{{- $tls := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $tls }}
{{- $ca := genCAWithKey "Countersign control CA" 3650 (genPrivateKey "ecdsa") }}
{{- $leaf := genSignedCertWithKey "countersign-control" nil (list $host) 3650 $ca (genPrivateKey "ecdsa") }}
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
{{- end }}
