# Generated from deploy/chart by `cargo xtask generate`. Do not edit.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: relay
    app.kubernetes.io/instance: outrigger
    app.kubernetes.io/name: outrigger
    app.kubernetes.io/version: "0.1.0"
  name: outrigger-relay
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: relay
      app.kubernetes.io/instance: outrigger
      app.kubernetes.io/name: outrigger
  unhealthyPodEvictionPolicy: AlwaysAllow
