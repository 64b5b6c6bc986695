apiVersion: v2
name: lastword
description: lastword's consumer, its HTTP server and a nightly job
version: 0.2.0
# The nightly job needs a pod failure policy and a time zone.
kubeVersion: ">=1.27.0-0"
