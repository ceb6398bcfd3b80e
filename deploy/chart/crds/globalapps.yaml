# Generated from crates/api by `cargo xtask generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: globalapps.outrigger.dev
spec:
  group: outrigger.dev
  names:
    categories:
    - outrigger
    kind: GlobalApp
    plural: globalapps
    shortNames:
    - gapp
    singular: globalapp
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: Ready
      type: string
    - jsonPath: ".status.activeClusters"
      name: Active
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"FailoverReady\")].status"
      name: Failover-Ready
      type: string
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
      name: Status
      type: string
    - jsonPath: ".metadata.creationTimestamp"
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An application that keeps serving when a region is lost. Its objects go to the namespace of the same name in each cluster that runs it.
        properties:
          spec:
            description: What to run, where, and under which names.
            properties:
              allowEmpty:
                description: |-
                  Accept a revision with no objects, which removes the app's objects from every cluster.
                  Default: false.
                nullable: true
                type: boolean
              failover:
                description: When traffic moves, and how long each step may take.
                nullable: true
                properties:
                  drain:
                    description: "How long a site keeps running after it has left DNS and the TTL has passed. Default: 10s."
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 0s to 24h, such as 5s or 1m30s
                      rule: "self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s') && duration(self) <= duration('24h')"
                  failback:
                    description: |-
                      With Manual (the default), traffic stays where a failover took it until `outrigger app failback`.
                      With Automatic it returns to the head of placement.prefer, or to where it first served.
                    enum:
                    - Automatic
                    - Manual
                    nullable: true
                    type: string
                  failbackAfter:
                    description: "How long a site must be healthy, without a break, before an automatic failback to it. Default: 5m."
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 24h, such as 5s or 1m30s
                      rule: "self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')"
                  mode:
                    description: |-
                      Automatic (the default) replaces a failed site unattended. With Manual, traffic leaves it only
                      on `outrigger app failover`.
                    enum:
                    - Automatic
                    - Manual
                    nullable: true
                    type: string
                  probe:
                    description: How the front doors are probed. A failure is found within failures times interval, plus timeout.
                    nullable: true
                    properties:
                      failures:
                        description: "How many probes in a row must fail. Default: 3."
                        format: int32
                        maximum: 100.0
                        minimum: 1.0
                        nullable: true
                        type: integer
                      interval:
                        description: "The time from the start of one probe to the start of the next. Default: 1s."
                        maxLength: 32
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 200ms to 24h, such as 5s or 1m30s
                          rule: "self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('200ms') && duration(self) <= duration('24h')"
                      timeout:
                        description: "How long a probe may take, up to interval. Default: 1s, or interval if that is shorter."
                        maxLength: 32
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 100ms to 24h, such as 5s or 1m30s
                          rule: "self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('100ms') && duration(self) <= duration('24h')"
                    type: object
                    x-kubernetes-validations:
                    - message: timeout must not be longer than interval
                      rule: "!has(self.timeout) || duration(self.timeout) <= duration(has(self.interval) ? self.interval : '1s')"
                  startTimeout:
                    description: "How long a new site may take to become healthy before the next cluster is tried. Default: 5m."
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 24h, such as 5s or 1m30s
                      rule: "self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')"
                  tolerate:
                    description: "How long a site may be Degraded or Unknown before it is replaced. Default: 60s."
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration from 1s to 24h, such as 5s or 1m30s
                      rule: "self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')"
                type: object
              manifests:
                description: "Whole Kubernetes objects, inline. A Secret is refused here: use manifestsFrom with a secretRef."
                items:
                  properties:
                    apiVersion:
                      description: The object's API group and version.
                      maxLength: 253
                      minLength: 1
                      type: string
                    kind:
                      description: The object's kind.
                      maxLength: 253
                      minLength: 1
                      type: string
                    metadata:
                      description: The object's metadata. The namespace defaults to the GlobalApp's.
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - apiVersion
                  - kind
                  - metadata
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: "a Secret may not be inline: put it in a Secret that spec.manifestsFrom names with secretRef"
                    rule: "!(self.apiVersion == 'v1' && self.kind == 'Secret')"
                maxItems: 500
                type: array
              manifestsFrom:
                description: |-
                  ConfigMaps and Secrets in this namespace that hold more objects, as YAML or JSON, plain or
                  gzipped, under any key. While one is missing or unreadable, the last accepted revision stays.
                items:
                  description: One ConfigMap or one Secret.
                  properties:
                    configMapRef:
                      description: A ConfigMap whose data and binaryData hold objects.
                      nullable: true
                      properties:
                        name:
                          description: Its name, in the GlobalApp's namespace.
                          maxLength: 253
                          pattern: "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"
                          type: string
                      required:
                      - name
                      type: object
                    secretRef:
                      description: A Secret whose data holds objects.
                      nullable: true
                      properties:
                        name:
                          description: Its name, in the GlobalApp's namespace.
                          maxLength: 253
                          pattern: "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"
                          type: string
                      required:
                      - name
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of configMapRef, secretRef
                    rule: "[has(self.configMapRef), has(self.secretRef)].exists_one(isSet, isSet)"
                maxItems: 64
                type: array
              placement:
                description: "Which clusters run the app. Default: one active site and one standby, in any clusters."
                nullable: true
                properties:
                  active:
                    description: "How many sites take traffic, in distinct regions where possible, or All. Default: 1."
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 1 to 1000, or All
                      rule: "type(self) == int ? self >= 1 && self <= 1000 : self == 'All'"
                  clusterSelector:
                    description: |-
                      Selects the eligible ClusterMembers by label. It also sees outrigger.dev/cluster and
                      outrigger.dev/region. Default: all.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Further requirements, all of which must hold.
                        items:
                          description: A test of one label.
                          properties:
                            key:
                              description: The label's key.
                              maxLength: 317
                              minLength: 1
                              type: string
                            operator:
                              description: How the label is tested.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              maxLength: 16
                              type: string
                            values:
                              description: The values for In and NotIn.
                              items:
                                maxLength: 63
                                type: string
                              maxItems: 256
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values; Exists and DoesNotExist take none
                            rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                        maxItems: 32
                        type: array
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          type: string
                        description: Labels that a cluster must have, each with exactly this value.
                        maxProperties: 32
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  prefer:
                    description: Clusters to try first, in this order. The other eligible clusters follow.
                    items:
                      maxLength: 63
                      pattern: "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-validations:
                    - message: must name each cluster once
                      rule: self.all(a, self.exists_one(b, a == b))
                  standby:
                    description: "How many sites run but take no traffic. With 0, a replacement starts only on a failure. Default: 1."
                    format: int32
                    maximum: 1000.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                type: object
              routes:
                description: The DNS names that follow the app. The oldest claim to a name wins.
                items:
                  description: One DNS name, and the Service behind it.
                  properties:
                    healthCheck:
                      description: "How other regions probe each site's front door. Default: a TCP connect."
                      nullable: true
                      properties:
                        http:
                          description: A GET with the route's hostname as Host. Passes on a status from 200 to 399.
                          nullable: true
                          properties:
                            path:
                              description: "The path to request, with any query, percent-encoded. Default: /."
                              maxLength: 1024
                              nullable: true
                              pattern: "^/[-a-zA-Z0-9._~!$&'()*+,;=:@%/?]*$"
                              type: string
                          type: object
                        https:
                          description: The same over TLS, with the hostname as SNI. Like the kubelet, it accepts any certificate.
                          nullable: true
                          properties:
                            path:
                              description: "The path to request, with any query, percent-encoded. Default: /."
                              maxLength: 1024
                              nullable: true
                              pattern: "^/[-a-zA-Z0-9._~!$&'()*+,;=:@%/?]*$"
                              type: string
                          type: object
                        tcp:
                          description: "Passes when a connection opens. Write it as `tcp: {}`."
                          nullable: true
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of tcp, http, https
                        rule: "[has(self.tcp), has(self.http), has(self.https)].exists_one(isSet, isSet)"
                    hostname:
                      description: The name that clients resolve, inside a DNSZone's domain, in lower case and with no final dot.
                      maxLength: 253
                      pattern: "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$"
                      type: string
                    service:
                      description: The Service that takes the traffic in each cluster.
                      properties:
                        name:
                          description: The name of a Service in the app's namespace.
                          maxLength: 63
                          pattern: "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"
                          type: string
                        port:
                          description: "One of the Service's ports: its `port`, not its `targetPort` or `nodePort`."
                          format: int32
                          maximum: 65535.0
                          minimum: 1.0
                          type: integer
                      required:
                      - name
                      - port
                      type: object
                    ttl:
                      description: "How long resolvers may keep an answer, which adds to the time that a failover takes. Default: 5s."
                      maxLength: 32
                      nullable: true
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 1s to 24h, such as 5s or 1m30s
                        rule: "self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')"
                  required:
                  - hostname
                  - service
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - hostname
                x-kubernetes-list-type: map
            type: object
          status:
            default:
              observedGeneration: -1
            description: Where the app runs, as the hubs last reported.
            nullable: true
            properties:
              activeClusters:
                default: []
                description: The clusters that DNS points at.
                items:
                  type: string
                type: array
              conditions:
                default: []
                description: |-
                  Ready; Reconciling while work is under way; Stalled when a person is needed. A GlobalApp also has
                  FailoverReady: whether it could fail over right now.
                items:
                  description: One aspect of the resource's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed between True and False.
                      format: date-time
                      type: string
                    message:
                      description: The cause as a sentence, for people.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause as one word, for programs.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: Which aspect this is.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: -1
                description: The metadata.generation that this status describes, or -1 before a hub has seen the resource.
                format: int64
                type: integer
              sites:
                default: []
                description: Every cluster that runs the app.
                items:
                  description: The app in one cluster.
                  properties:
                    cluster:
                      description: The ClusterMember's name.
                      type: string
                    health:
                      description: Starting, Healthy, Degraded, Unobserved, Unknown or Down. More values may be added.
                      type: string
                    lastReportTime:
                      description: |-
                        When the cluster's agent had last reported, as of the last change to this status. It is not
                        refreshed while nothing else changes.
                      format: date-time
                      nullable: true
                      type: string
                    phase:
                      description: Starting, Updating, Serving, Running, Draining or Removing. More values may be added.
                      type: string
                    revision:
                      description: The start of the hash of the revision that the site is to run.
                      type: string
                    role:
                      description: Active, Standby, Retiring or Removing. More values may be added.
                      type: string
                  required:
                  - cluster
                  - health
                  - phase
                  - revision
                  - role
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - cluster
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: GlobalApp
        type: object
    served: true
    storage: true
    subresources:
      status: {}
