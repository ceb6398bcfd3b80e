# Generated from deploy/chart by `cargo xtask generate`. Do not edit.
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: hub
    app.kubernetes.io/instance: outrigger
    app.kubernetes.io/name: outrigger
    app.kubernetes.io/version: "0.1.0"
  name: outrigger-dns
spec:
  externalTrafficPolicy: Cluster
  ports:
  - name: dns-tcp
    port: 53
    protocol: TCP
    targetPort: dns-tcp
  - name: dns-udp
    port: 53
    protocol: UDP
    targetPort: dns-udp
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/component: hub
    app.kubernetes.io/instance: outrigger
    app.kubernetes.io/name: outrigger
  type: LoadBalancer
