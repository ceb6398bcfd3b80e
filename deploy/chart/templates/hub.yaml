{{- if .Values.hub.enabled }}
{{ include "outrigger.server" (dict "root" . "component" "hub" "values" .Values.hub "port" 7400 "args" (list "hub" "run" "--listen=0.0.0.0:7400")) }}
---
{{ include "outrigger.service" (dict "root" . "component" "hub" "name" "outrigger-hub" "values" .Values.hub.service "ports" (dict "grpc" "TCP")) }}
---
{{ include "outrigger.service" (dict "root" . "component" "hub" "name" "outrigger-dns" "values" .Values.hub.dns.service "ports" (dict "dns-udp" "UDP" "dns-tcp" "TCP")) }}
{{- if .Values.hub.disruptionBudget }}
---
{{ include "outrigger.budget" (list . "hub" 0) }}
{{- end }}
{{- end }}
