# Generated from deploy/chart by `cargo xtask generate`. Do not edit.
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: hub
    app.kubernetes.io/instance: outrigger
    app.kubernetes.io/name: outrigger
    app.kubernetes.io/version: "0.1.0"
  name: outrigger-hub
spec:
  ports:
  - name: grpc
    port: 7400
    protocol: TCP
    targetPort: grpc
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/component: hub
    app.kubernetes.io/instance: outrigger
    app.kubernetes.io/name: outrigger
  type: LoadBalancer
