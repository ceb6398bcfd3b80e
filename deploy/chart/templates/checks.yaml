{{- if not (or .Values.hub.enabled .Values.agent.enabled (.Values.dnsReplica).enabled) }}
{{- fail "nothing to install: add --set hub.enabled=true, --set agent.enabled=true, --set dnsReplica.enabled=true, or several" }}
{{- end }}
{{- if and .Values.hub.dnsEndpointNamespaces (not .Values.hub.source) }}
{{- fail "hub.dnsEndpointNamespaces needs hub.source, without which the hub has no Kubernetes credentials" }}
{{- end }}
{{- if and .Values.hub.clusterProfileNamespace (not .Values.hub.source) }}
{{- fail "hub.clusterProfileNamespace needs hub.source, without which the hub has no Kubernetes credentials" }}
{{- end }}
{{- if eq ((.Values.hub.backup).existingClaim | default "") "data-outrigger-hub-0" }}
{{- fail "hub.backup.existingClaim is the hub's own claim: name another, or leave it empty to use that one" }}
{{- end }}
{{- if and .Values.agent.enabled (eq .Values.agent.tokenSecret "outrigger-agent") }}
{{- fail "agent.tokenSecret cannot be outrigger-agent, where the agent keeps its credentials: choose another name" }}
{{- end }}
