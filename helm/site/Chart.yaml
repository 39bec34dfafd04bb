apiVersion: v2
name: feddag-site
description: One hospital's FedDAG node, which connects out to a hub and accepts no connection
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
