{{- /* Ingress only: hubs and agents dial each other, API servers and front doors, at addresses that change. */}}
{{- if (.Values.networkPolicy).enabled }}
{{- $from := .Values.networkPolicy.from | default dict }}
{{- $ports := dict
  "grpc" (list (dict "protocol" "TCP" "port" "grpc"))
  "dns" (list (dict "protocol" "UDP" "port" "dns-udp") (dict "protocol" "TCP" "port" "dns-tcp"))
  "metrics" (list (dict "protocol" "TCP" "port" "metrics"))
  "leases" (list (dict "protocol" "UDP" "port" "lease")) }}
{{- $open := dict }}
{{- if .Values.hub.enabled }}
{{- $_ := set $open "hub" (ternary (list "grpc" "dns" "metrics") (list "grpc" "dns") (.Values.hub.metrics | default false)) }}
{{- end }}
{{- if (.Values.dnsReplica).enabled }}
{{- $_ := set $open "replica" (ternary (list "grpc" "dns" "metrics") (list "grpc" "dns") (.Values.dnsReplica.metrics | default false)) }}
{{- end }}
{{- if .Values.agent.enabled }}
{{- $_ := set $open "agent" (ternary (list "metrics") list (.Values.agent.metrics | default false)) }}
{{- if .Values.agent.relays }}
{{- $_ := set $open "relay" (list "leases") }}
{{- end }}
{{- end }}
{{- range $component, $uses := $open }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: outrigger-{{ $component }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "outrigger.labels" (list $ $component) | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "outrigger.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  {{- with $uses }}
  ingress:
    {{- range . }}
    - ports: {{ get $ports . | toJson }}
      {{- with get $from . }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
