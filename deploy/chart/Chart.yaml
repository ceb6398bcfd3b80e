apiVersion: v2
name: outrigger
description: Runs apps across Kubernetes clusters, and moves them and their DNS records when a region fails.
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [failover, multi-cluster, dns]
annotations:
  artifacthub.io/license: Apache-2.0
