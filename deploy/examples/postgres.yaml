# PostgreSQL with its writer in eu-1 and a streaming replica in us-1. Apply fleet.yaml first, and see
# docs/stateful.md. Pods must be able to resolve the route's hostname, which is how the replica finds the writer.
apiVersion: v1
kind: Secret
metadata:
  name: db-secrets
  namespace: default
stringData:
  secret.yaml: |
    apiVersion: v1
    kind: Secret
    metadata: {name: db}
    stringData:
      PGPASSWORD: change-me
      # Another PostgreSQL, outside these regions, keeps the dumps. For an object store, change `put` and `get`.
      STORE: postgresql://postgres:change-me@backups.example.com:5432/postgres
---
apiVersion: outrigger.dev/v1alpha1
kind: GlobalApp
metadata:
  name: db
  namespace: default
spec:
  singleWriter:
    fencing: Lease
    standby: Replica
  placement:
    prefer: [eu-1, us-1]
  routes:
    - hostname: db.global.example.com
      service: {name: db, port: 5432}
  overrides:
    - role: Standby
      patches:
        - target: {kind: StatefulSet, name: db}
          json: [{op: replace, path: /spec/template/spec/containers/0/args, value: [replica]}]
  backups: {every: 6h, testEvery: 24h}
  hooks:
    demote: &hook
      job:
        template:
          spec: &pod
            securityContext: &user {runAsUser: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
            containers:
              - &container
                name: postgres
                image: postgres:15
                command: [bash, /scripts/db.sh]
                args: [$(OUTRIGGER_HOOK)]
                envFrom: [{secretRef: {name: db}}]
                resources: {requests: {cpu: 100m}}
                volumeMounts: [{name: data, mountPath: /data}, {name: scripts, mountPath: /scripts}]
            volumes:
              - {name: data, emptyDir: {}}
              - &scripts {name: scripts, configMap: {name: db}}
    verify: *hook
    promote: *hook
    lag: *hook
    backup: *hook
    testRestore: *hook
    disconnect: *hook
    reconnect: *hook
    preDelete: *hook
    migrate:
      job:
        template:
          spec:
            <<: *pod
            containers:
              - <<: *container
                args: [migrate, "create table if not exists orders (id bigint primary key)"]
    restore:
      timeout: 30m
      job:
        template:
          spec:
            <<: *pod
            volumes: &live
              - {name: data, persistentVolumeClaim: {claimName: db}}
              - *scripts
  manifestsFrom:
    - secretRef: {name: db-secrets}
  manifests:
    - apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: db
      spec:
        serviceName: db
        # Lets a rollback replace a pod that never became ready.
        podManagementPolicy: Parallel
        selector:
          matchLabels: {app: db}
        template:
          metadata:
            labels: {app: db}
          spec:
            securityContext: *user
            volumes: *live
            containers:
              - <<: *container
                args: [writer]
                env: [{name: WRITER, value: "host=db.global.example.com port=5432"}]
                startupProbe:
                  exec: {command: [test, -e, /tmp/ready]}
                  periodSeconds: 1
                  failureThreshold: 3600
    - apiVersion: v1
      kind: Service
      metadata:
        name: db
      spec:
        type: LoadBalancer
        selector: {app: db}
        ports:
          - {port: 5432}
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: db
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
    - apiVersion: v1
      kind: ConfigMap
      metadata:
        name: db
      data:
        pg_hba.conf: |
          local all all trust
          host all all all scram-sha-256
          host replication all all scram-sha-256
        db.sh: |
          set -euo pipefail
          export PATH=/usr/lib/postgresql/15/bin:$PATH PGDATA=/data/live PGUSER=postgres PGCONNECT_TIMEOUT=2
          settings=(-c unix_socket_directories=/tmp -c hba_file=/scripts/pg_hba.conf -c wal_keep_size=512MB)
          trap 'exit 1' INT TERM

          sql() { psql -XAtq -v ON_ERROR_STOP=1 -d "$1" "${@:2}"; }
          site() { sql host=db "$@"; }
          own() { sql host=/tmp "$@"; }
          drop_sessions() { site -c "select count(pg_terminate_backend(pid)) from pg_stat_activity where usename = 'app'"; }

          put() {
            sql "$STORE" -c 'create table if not exists backups (name text, dump text, at timestamptz default now())'
            { printf '%s\t' "$OUTRIGGER_BACKUP"; base64 -w0 /tmp/dump; } | sql "$STORE" -c 'copy backups (name, dump) from stdin'
          }
          get() {
            sql "$STORE" -c "select dump from backups where name = '$OUTRIGGER_BACKUP' order by at desc limit 1" | base64 -d >/tmp/dump
          }

          # Whatever was there is set aside, since an old writer may hold writes that no replica got.
          adopt_new() {
            if [[ -e $PGDATA ]]; then rm -rf /data/previous; mv "$PGDATA" /data/previous; fi
            mv /data/new "$PGDATA"
          }
          # Makes a database, and runs a command against it before anyone else can connect.
          create() {
            rm -rf /data/new
            initdb -D /data/new -E UTF8 -A scram-sha-256 --pwfile=<(echo "$PGPASSWORD") >/dev/null
            pg_ctl -D /data/new -s -o "${settings[*]} -c listen_addresses=" start
            own -v password="$PGPASSWORD" <<<"create role app login password :'password'; grant all on schema public to app"
            "$@"
            pg_ctl -D /data/new -s stop
            adopt_new
          }
          # Runs a command once the server answers.
          serve() {
            chmod 700 "$PGDATA"
            rm -f "$PGDATA/postmaster.pid"
            : >"$PGDATA/postgresql.auto.conf"
            ( (until pg_isready -qh /tmp; do sleep 0.1; done; "$1"; : >/tmp/ready) & )
            exec postgres "${settings[@]}" -c 'listen_addresses=*' "${@:2}"
          }
          # Only here, under the guard, does a replica become a writer.
          take_over() { own -c 'select pg_promote() where pg_is_in_recovery()' -c 'drop table if exists handover'; }

          case $1 in
            writer)
              [[ -e $PGDATA ]] || create true
              serve take_over ;;
            replica)
              identity='select system_identifier from pg_control_system() where not pg_is_in_recovery()'
              until writer=$(sql "$WRITER" -c "$identity") && [[ $writer ]] || [[ -e $PGDATA/standby.signal ]]; do sleep 1; done
              if [[ ! -e $PGDATA/standby.signal || $(pg_controldata) != *$writer* ]]; then
                rm -rf /data/new
                pg_basebackup -d "$WRITER" -D /data/new -R -c fast
                adopt_new
              fi
              serve true -c "primary_conninfo=$WRITER" -c wal_retrieve_retry_interval=1s ;;
            demote)
              site -c 'alter system set default_transaction_read_only = on' -c 'select pg_reload_conf(), pg_sleep(0.1)'
              drop_sessions
              site -c 'set default_transaction_read_only = off' -c 'create table if not exists handover ()' ;;
            verify)
              # In a planned move the replica must have the old writer's last word. Otherwise, all that it received.
              behind="pg_last_wal_receive_lsn() - pg_last_wal_replay_lsn() > 8192"
              unfinished="$OUTRIGGER_PLANNED and to_regclass('handover') is null"
              lags=$(site -c "select pg_is_wal_replay_paused() or coalesce($behind, false) or ($unfinished)")
              [[ $lags == f ]] || { echo 'the replica has not replayed all that it should'; exit 3; } ;;
            lag)
              # A replica that has lost its writer has also replayed all that it received, so ask the writer.
              position=$(sql "$(site -c 'show primary_conninfo')" -c 'select pg_current_wal_flush_lsn()')
              site -c "select case when pg_last_wal_replay_lsn() >= '$position' then 0
                else extract(epoch from now() - pg_last_xact_replay_timestamp()) end" ;;
            promote)
              # It shortens the restart. A site that was restored has no server yet.
              if pg_isready -qh db; then site -c checkpoint; fi ;;
            backup | preDelete)
              pg_dump -h db -Fc -f /tmp/dump postgres
              put
              sql "$STORE" -c "delete from backups where at < now() - interval '7 days'
                and name <> all (string_to_array('${OUTRIGGER_KEEP:-}', ' ')) and '$1' = 'backup'" ;;
            restore | testRestore)
              get
              create pg_restore -h /tmp -d postgres --exit-on-error /tmp/dump ;;
            disconnect)
              site -c 'alter role app nologin'
              drop_sessions ;;
            migrate)
              site --single-transaction -c "$2" ;;
            reconnect)
              site -c 'alter role app login' ;;
          esac
