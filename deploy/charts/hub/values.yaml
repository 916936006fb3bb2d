image:
  # Required: where you pushed the image that deploy/Containerfile builds.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
imagePullSecrets: []

# One replica holds the Lease and serves. The others wait.
replicas: 2

# DNS names and addresses under which the hub is reached from outside. Its certificate carries them.
advertise: []

service:
  # LoadBalancer or NodePort exposes the hub. Whatever is in front of it must pass TLS through.
  type: ClusterIP
  port: 7443
  annotations: {}

# Namespaces, beside the hub's own, whose policies may reach every cluster. Whoever can create a
# policy in one of them has the agents' rights on the whole fleet.
trustedNamespaces: []

hubTemplates:
  # Namespaces, beside the hub's own, whose ConfigMaps and Secrets their policies may read.
  # Each must exist.
  namespaces: []
  # Lets `muster apply` and `muster delete` change ConfigMaps and Secrets in all those namespaces.
  writable: false
  # The accounts that policies may name in hubTemplateOptions, each as {namespace, name}.
  serviceAccounts: []

# Use "[::]" on an IPv6 cluster.
listenAddress: 0.0.0.0
extraArgs: []
logLevel: info

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 1Gi

podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []

# On OpenShift, which assigns them, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
