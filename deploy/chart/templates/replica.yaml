{{- if (.Values.dnsReplica).enabled }}
{{- $values := .Values.dnsReplica }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: outrigger-replica
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outrigger.labels" (list . "replica") | nindent 4 }}
automountServiceAccountToken: false
---
{{ include "outrigger.server" (dict "root" . "component" "replica" "values" $values "port" 7401 "args" (list "dns" "run" "--pin-listen=0.0.0.0:7401")) }}
---
{{ include "outrigger.service" (dict "root" . "component" "replica" "name" "outrigger-replica" "values" $values.service "ports" (dict "grpc" "TCP")) }}
---
{{ include "outrigger.service" (dict "root" . "component" "replica" "name" "outrigger-replica-dns" "values" $values.dns.service "ports" (dict "dns-udp" "UDP" "dns-tcp" "TCP")) }}
{{- end }}
