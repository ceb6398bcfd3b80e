# Redis on a volume. Started with the argument `replica`, it follows whichever site db.global.test leads to.
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData:
  REDISCLI_AUTH: for-clients
  REPLICATION_PASSWORD: for-replicas
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  type: NodePort
  selector: {app: db}
  ports:
    - {port: 6379, nodePort: 30379}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  # Lets a pod be replaced that never became ready, as an old writer's does not.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
        - name: redis
          image: shop:1
          command: [sh, /scripts/db.sh]
          args: [writer]
          envFrom:
            - secretRef: {name: db}
          resources: {requests: {cpu: 100m}}
          readinessProbe:
            tcpSocket: {port: 6379}
            periodSeconds: 1
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: scripts, mountPath: /scripts}
      volumes:
        - {name: scripts, configMap: {name: db}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        storageClassName: local
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Mi}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: db}
data:
  db.sh: |
    set -eu
    db() { redis-cli -e -h db "$@"; }
    replication() { db info replication | tr -d '\r' | sed -n "s/^$1://p"; }
    serve() {
      exec redis-server --dir /data --save '' --appendonly yes --appendfsync always \
        --repl-ping-replica-period 1 --repl-diskless-sync-delay 0 \
        --requirepass "$REDISCLI_AUTH" --user replica on ">$REPLICATION_PASSWORD" +psync +replconf +ping "$@"
    }

    case $1 in
      writer)
        # The mark of an earlier handover must not vouch for the next one.
        (until redis-cli -e del handover >/dev/null 2>&1; do sleep 1; done) &
        serve ;;
      replica)
        serve --replicaof db.global.test 30379 --masteruser replica --masterauth "$REPLICATION_PASSWORD" ;;
      lag)
        # The writer pings its replicas each second, in the same stream as its writes.
        if [ "$(replication master_link_status)" = up ]; then
          seconds=$(replication master_last_io_seconds_ago)
        else
          seconds=$(replication master_link_down_since_seconds)
        fi
        # Redis says -1 if it has not reached a writer since it started.
        [ "$seconds" -ge 0 ]
        echo "$seconds" ;;
      demote)
        # In one transaction, so that the mark is the last write. The writer never has 99 replicas.
        printf '%s\n' multi 'set handover done' 'config set min-replicas-to-write 99' exec | db
        [ "$(db get handover)" = done ] ;;
      verify)
        if [ "$OUTRIGGER_PLANNED" = true ] && [ "$(db get handover)" != done ]; then
          echo "the replica lacks the old writer's last write"
          exit 1
        fi ;;
    esac
