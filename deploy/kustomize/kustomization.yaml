# Generated from deploy/chart by `cargo xtask generate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace
- crds
- hub
- agent
