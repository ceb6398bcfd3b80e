{{- if .Values.hub.enabled }}
{{- $hub := list . "hub" }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: outrigger-hub
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outrigger.labels" $hub | nindent 4 }}
spec:
  # One identity is one vote. The other hubs belong in other regions.
  replicas: 1
  serviceName: outrigger-hub
  # Lets an upgrade replace a pod that never became ready.
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  selector:
    matchLabels: {{- include "outrigger.selector" $hub | nindent 6 }}
  template:
    metadata:
      labels: {{- include "outrigger.labels" $hub | nindent 8 }}
    spec:
      {{- include "outrigger.pod" $hub | nindent 6 }}
      automountServiceAccountToken: {{ .Values.hub.source | default false }}
      containers:
        - name: hub
          {{- include "outrigger.container" $hub | nindent 10 }}
          args:
            - hub
            - run
            - --identity=/etc/outrigger/identity.yaml
            - --data-dir=/var/lib/outrigger
            - --listen=0.0.0.0:7400
            - --dns-listen=0.0.0.0:7453
            {{- if .Values.hub.source }}
            - --source-kubernetes
            {{- end }}
          env:
            - name: RUST_LOG
              value: {{ .Values.logLevel | quote }}
          ports:
            - {name: grpc, containerPort: 7400, protocol: TCP}
            - {name: dns-udp, containerPort: 7453, protocol: UDP}
            - {name: dns-tcp, containerPort: 7453, protocol: TCP}
          # Ready means listening. It cannot mean quorum, which comes only after every hub is installed.
          readinessProbe:
            tcpSocket:
              port: grpc
            periodSeconds: 2
          volumeMounts:
            - name: identity
              mountPath: /etc/outrigger
              readOnly: true
            - name: data
              mountPath: /var/lib/outrigger
      volumes:
        - name: identity
          secret:
            secretName: {{ .Values.hub.identitySecret | quote }}
            defaultMode: 288 # 0440
            items:
              - {key: identity.yaml, path: identity.yaml}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.hub.persistence.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.hub.persistence.size | quote }}
{{- end }}
