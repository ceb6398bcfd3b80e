# Three clusters and the zone that their apps' names live in. Apply this to the source cluster.
# Replace the addresses and the domain with your own.
apiVersion: outrigger.dev/v1alpha1
kind: ClusterMember
metadata:
  name: eu-1
spec:
  region: eu
  # The front door for a Service that has no load balancer address of its own.
  addresses: [192.0.2.10]
---
apiVersion: outrigger.dev/v1alpha1
kind: ClusterMember
metadata:
  name: us-1
spec:
  region: us
  addresses: [198.51.100.10]
---
apiVersion: outrigger.dev/v1alpha1
kind: ClusterMember
metadata:
  name: ap-1
spec:
  region: ap
  addresses: [203.0.113.10]
---
apiVersion: outrigger.dev/v1alpha1
kind: DNSZone
metadata:
  name: global
spec:
  domain: global.example.com
  # Each hub's outrigger-dns Service. Give the parent zone the same NS and address records.
  nameServers:
    - hostname: ns-eu.global.example.com
      addresses: [192.0.2.53]
    - hostname: ns-us.global.example.com
      addresses: [198.51.100.53]
    - hostname: ns-ap.global.example.com
      addresses: [203.0.113.53]
