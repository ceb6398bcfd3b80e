# Takes and lists orders. The Secret `shop-tls` is made for each run.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop}
spec:
  tls:
    - {hosts: [shop.global.test], secretName: shop-tls}
  rules:
    - host: shop.global.test
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: web, port: {number: 80}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports:
    - {port: 80, targetPort: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: web
          image: shop:1
          command: [httpd, -f, -p, "8080", -h, /www]
          envFrom:
            - secretRef: {name: db}
          resources: {requests: {cpu: 100m}}
          volumeMounts:
            - {name: pages, mountPath: /www}
      volumes:
        - name: pages
          configMap:
            name: web
            items:
              - {key: healthz, path: healthz}
              - {key: orders, path: cgi-bin/orders, mode: 365} # r-xr-xr-x
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  healthz: ok
  orders: |
    #!/bin/sh
    # POST /cgi-bin/orders?ID stores an order. GET /cgi-bin/orders lists them all, as JSON.
    db() { redis-cli -e -h db "$@" 2>&1; }
    answer() {
      printf 'Status: %s\r\nContent-Type: text/plain\r\n\r\n%s\n' "$1" "$2"
      exit
    }

    if [ "$REQUEST_METHOD" = POST ]; then
      reply=$(db sadd orders "$QUERY_STRING") || answer '503 Service Unavailable' "$reply"
      answer '200 OK' stored
    fi
    # A replica may be behind, and a customer must see the order that they have just placed.
    db info replication | grep -q role:master || answer '503 Service Unavailable' 'the database is not the writer'
    reply=$(db --json smembers orders) || answer '503 Service Unavailable' "$reply"
    answer '200 OK' "$reply"
