# Generated from crates/api by `cargo xtask generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnszones.outrigger.dev
spec:
  group: outrigger.dev
  names:
    categories:
    - outrigger
    kind: DNSZone
    plural: dnszones
    singular: dnszone
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      name: Ready
      type: string
    - jsonPath: ".spec.domain"
      name: Domain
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
        description: A domain for which the hubs answer. Every route's hostname must lie in one.
        properties:
          spec:
            description: The domain and its name servers.
            properties:
              domain:
                description: The domain that is delegated to the hubs, in lower case and with no final dot.
                maxLength: 253
                pattern: "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$"
                type: string
              nameServers:
                description: The zone's NS records; the first is the SOA's primary. With none, the zone names ns.DOMAIN.
                items:
                  description: One name server of the zone.
                  properties:
                    addresses:
                      description: The server's IP addresses, which are served as glue when its name is inside the zone.
                      items:
                        maxLength: 45
                        pattern: "^[.:a-fA-F0-9]+$"
                        type: string
                      maxItems: 16
                      type: array
                    hostname:
                      description: The server's name, as in the parent zone's delegation.
                      maxLength: 253
                      pattern: "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$"
                      type: string
                  required:
                  - hostname
                  type: object
                maxItems: 13
                type: array
                x-kubernetes-list-map-keys:
                - hostname
                x-kubernetes-list-type: map
            required:
            - domain
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the hubs last reported.
            nullable: true
            properties:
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
            type: object
        required:
        - spec
        title: DNSZone
        type: object
    served: true
    storage: true
    subresources:
      status: {}
