{{- if .Values.agent.enabled }}
{{- $agent := list . "agent" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: outrigger-agent
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outrigger.labels" $agent | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: outrigger-agent
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outrigger.labels" $agent | nindent 4 }}
rules:
  # Its inventory and epoch.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, patch, delete]
  # Its credentials.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch]
---
{{ include "outrigger.binding" (list . "Role" "agent") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outrigger-agent
  labels: {{- include "outrigger.labels" $agent | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, create, patch]
  # To report health and front doors.
  - apiGroups: [""]
    resources: [nodes, services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list, watch]
  # What apps may contain: agent.rules and agent.extraRules.
  {{- range concat (.Values.agent.rules | default list) (.Values.agent.extraRules | default list) }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    {{- with .resourceNames }}
    resourceNames: {{ toJson . }}
    {{- end }}
    verbs: {{ .verbs | default (list "get" "create" "patch" "delete") | toJson }}
  {{- end }}
---
{{ include "outrigger.binding" (list . "ClusterRole" "agent") }}
{{- end }}
