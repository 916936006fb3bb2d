image:
  # Required: where you pushed the image that deploy/Containerfile builds.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
imagePullSecrets: []

# cluster: enforces on the cluster that it runs in.
# scoped:  likewise, with rights only in scoped.namespaces.
# hosted:  enforces on other clusters, and has no rights on this one.
# target:  no pod; only the account and rights that a hosted agent uses on this cluster.
mode: cluster

# Required: the hub, as HOST:PORT.
hub: ""

# What `muster cluster add` printed. It is needed for the first start only.
joinToken: ""
# Or an existing Secret that has it under the key `join-token`.
joinTokenSecret: ""

scoped:
  # The roll whose members the agent works in, as NAMESPACE/NAME.
  roll: ""
  # The members that it gets rights in. Each must exist. Bind the ClusterRole
  # RELEASE:NAMESPACE:objects in others as they come.
  namespaces: []
  # Lets it list all namespaces, which a roll with globs or selectors needs.
  listNamespaces: false

hosted:
  # An existing Secret with the keys NAME.kubeconfig and NAME.join-token for each target.
  targetsSecret: ""
  # Exec plugins that those kubeconfigs may run. The image must have them.
  allowExec: []

rbac:
  # The objects that policies may read and write. A policy that needs any other is reported, not enforced.
  objects:
    - apiGroups: [""]
      resources: [configmaps, limitranges, resourcequotas, secrets, serviceaccounts]
    - apiGroups: [networking.k8s.io]
      resources: [networkpolicies]
    - apiGroups: [rbac.authorization.k8s.io]
      resources: [rolebindings]
  # The ClusterRoles that those RoleBindings may name.
  bindableRoles: [view]
  # Further RBAC rules, such as reads for templates.
  extraRules: []
  # Every right, in place of the above, for policies that manage the whole cluster.
  clusterAdmin: false

# A PersistentVolumeClaim for the last policies received. Without one, a rescheduled pod enforces
# nothing until it reaches the hub.
stateClaim: ""

# Use "[::]" on an IPv6 cluster.
listenAddress: 0.0.0.0
# Such as --kube-qps=50 or --guard-objects=100.
extraArgs: []
logLevel: info

resources:
  requests:
    cpu: 50m
    memory: 64Mi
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
