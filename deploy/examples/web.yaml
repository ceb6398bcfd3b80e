# A web server that takes traffic in eu-1, with a standby in us-1. Apply fleet.yaml first.
apiVersion: outrigger.dev/v1alpha1
kind: GlobalApp
metadata:
  name: web
  namespace: default
spec:
  placement:
    prefer: [eu-1, us-1]
    standby: 1
  routes:
    - hostname: web.global.example.com
      service: {name: web, port: 80}
      healthCheck:
        http: {path: /}
  manifests:
    - apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: web
      spec:
        replicas: 2
        selector:
          matchLabels: {app: web}
        template:
          metadata:
            labels: {app: web}
          spec:
            containers:
              - name: web
                image: nginxinc/nginx-unprivileged:1.28-alpine
                ports:
                  - containerPort: 8080
                readinessProbe:
                  httpGet: {path: /, port: 8080}
    - apiVersion: v1
      kind: Service
      metadata:
        name: web
      spec:
        type: LoadBalancer
        selector: {app: web}
        ports:
          - {port: 80, targetPort: 8080}
