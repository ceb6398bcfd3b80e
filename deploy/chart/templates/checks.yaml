{{- if not (or .Values.hub.enabled .Values.agent.enabled) }}
{{- fail "nothing to install: add --set hub.enabled=true, --set agent.enabled=true, or both" }}
{{- end }}
{{- if and .Values.agent.enabled (eq .Values.agent.tokenSecret "outrigger-agent") }}
{{- fail "agent.tokenSecret cannot be outrigger-agent, where the agent keeps its credentials: choose another name" }}
{{- end }}
