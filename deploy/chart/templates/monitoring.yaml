{{- $monitoring := .Values.monitoring | default dict }}
{{- $labels := merge (dict "app.kubernetes.io/name" "outrigger" "app.kubernetes.io/instance" .Release.Name) ($monitoring.labels | default dict) }}
{{- if $monitoring.serviceMonitor }}
{{- range $component, $values := dict "hub" .Values.hub "agent" .Values.agent "replica" (.Values.dnsReplica | default dict) }}
{{- if and $values.enabled $values.metrics }}
{{- $who := list $ $component }}
---
# Apart from the other Services, which may be open to the internet.
apiVersion: v1
kind: Service
metadata:
  name: outrigger-{{ $component }}-metrics
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "outrigger.labels" $who | nindent 4 }}
    outrigger.dev/metrics: "true"
spec:
  clusterIP: None
  selector: {{- include "outrigger.selector" $who | nindent 4 }}
  ports:
    - {name: metrics, port: 7480, targetPort: metrics}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: outrigger
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      outrigger.dev/metrics: "true"
  endpoints:
    - {port: metrics, interval: 15s}
{{- end }}
{{- if $monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: outrigger
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
{{- $rules := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- range (first $rules.groups).rules }}
{{- $_ := set .annotations "runbook_url" (print ($monitoring.docsUrl | default "docs" | trimSuffix "/") (trimPrefix "docs" .annotations.runbook_url)) }}
{{- end }}
spec: {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: outrigger-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict "grafana_dashboard" "1") $labels | toYaml | nindent 4 }}
data:
  outrigger.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
