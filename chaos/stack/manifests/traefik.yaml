# The shop's own Ingress controller. It watches one namespace, so it needs no rights in the rest of the cluster.
apiVersion: v1
kind: ServiceAccount
metadata: {name: traefik}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: traefik}
rules:
  - {apiGroups: [""], resources: [services, secrets, configmaps], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: traefik}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: traefik}
subjects:
  - {kind: ServiceAccount, name: traefik}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: traefik}
spec:
  # Two pods cannot share the node's ports.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: traefik}
  template:
    metadata:
      labels: {app: traefik}
    spec:
      serviceAccountName: traefik
      terminationGracePeriodSeconds: 2
      containers:
        - name: traefik
          image: shop:1
          command: [traefik]
          args:
            - --global.checknewversion=false
            - --global.sendanonymoususage=false
            - --entrypoints.web.address=:8000
            - --entrypoints.websecure.address=:8443
            - --entrypoints.websecure.http.tls=true
            - --entrypoints.websecure.asdefault=true
            - --providers.kubernetesingress.namespaces=$(NAMESPACE)
            - --providers.kubernetesingress.disableclusterscoperesources=true
            - --providers.kubernetesingress.allowemptyservices=true
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {containerPort: 8000, hostPort: 80}
            - {containerPort: 8443, hostPort: 443}
          resources: {requests: {cpu: 100m}}
