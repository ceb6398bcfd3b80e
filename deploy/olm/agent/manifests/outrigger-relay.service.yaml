# Generated from deploy/chart by `cargo xtask generate`. Do not edit.
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: relay
    app.kubernetes.io/instance: outrigger
    app.kubernetes.io/name: outrigger
    app.kubernetes.io/version: "0.1.0"
  name: outrigger-relay
spec:
  ports:
  - name: lease
    port: 7402
    protocol: UDP
    targetPort: lease
  selector:
    app.kubernetes.io/component: relay
    app.kubernetes.io/instance: outrigger
    app.kubernetes.io/name: outrigger
