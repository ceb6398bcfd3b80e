# Generated from deploy/chart by `cargo xtask generate`. Do not edit.
images:
- kind: Deployment
  path: "spec/template/spec/containers[]/env[]/value"
