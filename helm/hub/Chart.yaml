apiVersion: v2
name: feddag-hub
description: The hub of a FedDAG federation, with its API, SuperLink, executor and gateway
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
