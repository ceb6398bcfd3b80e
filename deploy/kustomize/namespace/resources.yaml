# Generated from deploy/chart by `cargo xtask generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    pod-security.kubernetes.io/enforce: restricted
  name: outrigger-system
