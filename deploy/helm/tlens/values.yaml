# Built from deploy/docker/Dockerfile, and pushed to a registry of yours.
image:
  repository: tlens
  tag: "" # The chart's appVersion.
  pullSecrets: [] # Names of secrets.

collector:
  secret: tlens-collector # tls.crt, tls.key, ca.crt and tokens.
  port: 7411
  pagePort: 7412
  metricsPort: 7413
  serviceType: ClusterIP
  pageUrl: "" # Where people reach the page, for links in alerts. By default, a forwarded port.
  nodeSelector: {}
  tolerations: []
  storageGiB: 100 # Four fifths of it are data-max.
  storageClass: ""
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 8Gi}
  # Its config file.
  config: |
    [collector]
    keep-raw = 7d

agent:
  mode: sidecar # In each job's pod, or `daemonset` for one on each node.
  secret: tlens-agent # ca.crt, and tls.crt with tls.key or else token.
  metricsPort: 7414
  spoolMiB: 2048
  drainSeconds: 60
  withholdSource: false
  # A pod that must stay Guaranteed needs a sidecar whose limits equal its requests.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  # These two are for the DaemonSet.
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists}

# A training Job with all that a pod needs. Copy from it:
#   helm template tlens CHART --set example.enabled=true --show-only templates/example.yaml
example:
  enabled: false
  image: pytorch/pytorch:2.11.0-cuda13.0-cudnn9-devel
  ranks: 1
  # The image's own PYTHONPATH, if it has one. A pod's variable replaces it.
  pythonPath: ""
  command:
    - python
    - -c
    - |
      import torch
      x = torch.randn(4096, 4096, device="cuda")
      for _ in range(1000):
          (x @ x).relu().sum().item()
