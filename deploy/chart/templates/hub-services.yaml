{{- if .Values.hub.enabled }}
{{ include "outrigger.service" (dict "root" . "name" "outrigger-hub" "values" .Values.hub.service "ports" (dict "grpc" "TCP")) }}
---
{{ include "outrigger.service" (dict "root" . "name" "outrigger-dns" "values" .Values.hub.dns.service "ports" (dict "dns-udp" "UDP" "dns-tcp" "TCP")) }}
{{- end }}
