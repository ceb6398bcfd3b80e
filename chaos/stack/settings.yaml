# What the shop's owner adds to its manifests, as the `--base` of `outrigger app wrap`. It sets no timer.
apiVersion: outrigger.dev/v1alpha1
kind: GlobalApp
metadata: {name: shop}
spec:
  placement:
    prefer: [eu-1, us-1]
    allowedRegions: [eu, us]
  routes:
    - hostname: shop.global.test
      ingress: {name: shop}
      healthCheck:
        https: {path: /healthz}
    - hostname: db.global.test
      service: {name: db, port: 6379}
  singleWriter:
    fencing: Lease
    standby: Replica
    target: {kind: StatefulSet, name: db}
  overrides:
    - role: Standby
      patches:
        - target: {kind: StatefulSet, name: db}
          json: [{op: replace, path: /spec/template/spec/containers/0/args, value: [replica]}]
  hooks:
    demote: &hook
      job:
        template:
          spec:
            containers:
              - name: hook
                image: shop:1
                command: [sh, /scripts/db.sh, $(OUTRIGGER_HOOK)]
                envFrom:
                  - secretRef: {name: db}
                resources: {requests: {cpu: 100m}}
                volumeMounts:
                  - {name: scripts, mountPath: /scripts}
            volumes:
              - {name: scripts, configMap: {name: db}}
    verify: *hook
    lag: *hook
