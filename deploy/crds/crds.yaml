---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: configurationpolicies.policy.open-cluster-management.io
spec:
  group: policy.open-cluster-management.io
  names:
    categories:
    - muster
    kind: ConfigurationPolicy
    plural: configurationpolicies
    shortNames: []
    singular: configurationpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.remediationAction
      name: Action
      type: string
    - jsonPath: .status.compliant
      name: Compliance
      type: string
    - jsonPath: .status.compliantClusters
      name: Clusters
      type: string
    - jsonPath: .status.hold.objects
      name: Held
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Says which objects a cluster must have, must have exactly, or must not have.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The objects to check, where to check them, and what to do about a violation.
            properties:
              clusterSelector:
                description: The clusters that get this policy. `{}` is every cluster.
                properties:
                  matchExpressions:
                    description: Conditions on labels, all of which must hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: Required for In and NotIn, and not allowed otherwise.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Labels that must be present with exactly these values.
                    type: object
                type: object
              customMessage:
                description: Go templates that replace the policy's message, by verdict.
                properties:
                  compliant:
                    description: Applies while the policy is compliant.
                    type: string
                  noncompliant:
                    description: Applies while it is not.
                    type: string
                type: object
              evaluationInterval:
                description: "When to evaluate again, by the last verdict: `watch` (the default), `never` or a duration such as `1h30m`; a selection change overrides it."
                properties:
                  compliant:
                    description: Applies while the policy is compliant.
                    type: string
                  noncompliant:
                    description: Applies while it is not.
                    type: string
                type: object
              namespaceSelector:
                description: The namespaces for objects that name none themselves.
                properties:
                  exclude:
                    description: Names or globs of namespaces to leave out. By itself it selects nothing.
                    items:
                      type: string
                    type: array
                  include:
                    description: Names or globs. A namespace must match one, if any are given.
                    items:
                      type: string
                    type: array
                  matchExpressions:
                    description: Conditions on a namespace's labels. An empty list matches every namespace.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: Required for In and NotIn, and not allowed otherwise.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Labels that a namespace must have. An empty map matches every namespace.
                    type: object
                  memberRoll:
                    description: >-
                      A MemberRoll or ServiceMeshMemberRoll in the policy's namespace. The other
                      fields narrow it.
                    type: string
                  terminatingInclusion:
                    description: Never drops a namespace from the selection as soon as its deletion begins.
                    enum:
                    - Default
                    - IfMatch
                    - Never
                    type: string
                type: object
              object-templates:
                description: The objects, in the order in which they take effect.
                items:
                  description: One entry of `object-templates`.
                  properties:
                    complianceType:
                      description: How the object is compared with the definition.
                      enum:
                      - musthave
                      - Musthave
                      - MustHave
                      - mustonlyhave
                      - Mustonlyhave
                      - MustOnlyHave
                      - mustnothave
                      - Mustnothave
                      - MustNotHave
                      type: string
                    metadataComplianceType:
                      description: "How labels and annotations are compared: `musthave` or `mustonlyhave`."
                      enum:
                      - musthave
                      - Musthave
                      - MustHave
                      - mustonlyhave
                      - Mustonlyhave
                      - MustOnlyHave
                      - mustnothave
                      - Mustnothave
                      - MustNotHave
                      type: string
                    objectDefinition:
                      description: The object, or the part of it that matters.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    objectSelector:
                      description: Applies the definition to each object with these labels, if it gives no name.
                      properties:
                        matchExpressions:
                          description: Conditions on labels, all of which must hold.
                          items:
                            description: A condition on one label.
                            properties:
                              key:
                                description: The label's key.
                                type: string
                              operator:
                                description: How the label relates to the values.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: Required for In and NotIn, and not allowed otherwise.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            nullable: true
                            type: string
                          description: Labels that must be present with exactly these values.
                          type: object
                      type: object
                    recordDiff:
                      description: >-
                        Where the difference is recorded. By default it is reported unless it may hold
                        a secret.
                      enum:
                      - InStatus
                      - Log
                      - None
                      type: string
                    recreateOption:
                      description: Whether an object may be deleted and created again in order to change it.
                      enum:
                      - None
                      - IfRequired
                      - Always
                      type: string
                  required:
                  - complianceType
                  - objectDefinition
                  type: object
                type: array
              object-templates-raw:
                description: A Go template that renders to the YAML of `object-templates`.
                type: string
              pruneObjectBehavior:
                description: What happens to objects that an enforcing policy no longer declares.
                enum:
                - None
                - DeleteIfCreated
                - DeleteAll
                type: string
              remediationAction:
                description: "`inform` (the default) only reports; `enforce` also repairs."
                enum:
                - inform
                - Inform
                - enforce
                - Enforce
                - InformOnly
                - informonly
                - informOnly
                type: string
              severity:
                description: How much a violation matters. It is reported, and changes nothing else.
                enum:
                - low
                - Low
                - medium
                - Medium
                - high
                - High
                - critical
                - Critical
                type: string
            type: object
          status:
            description: The policy's results across its clusters.
            properties:
              compliancyDetails:
                description: "For a ConfigurationPolicy on one cluster: the verdict on each object template."
                items:
                  properties:
                    Compliant:
                      description: The template's verdict. Absent if it is unknown.
                      type: string
                    Validity:
                      additionalProperties:
                        nullable: true
                        type: string
                      description: Always empty.
                      type: object
                    conditions:
                      description: One condition, of type violation or notification.
                      items:
                        properties:
                          lastTransitionTime:
                            description: When its status last changed.
                            type: string
                          message:
                            description: The cause, for people.
                            type: string
                          reason:
                            description: The cause, for programs.
                            type: string
                          status:
                            description: True, False or Unknown.
                            type: string
                          type:
                            description: What it is about.
                            type: string
                        required:
                        - type
                        - status
                        - reason
                        - message
                        - lastTransitionTime
                        type: object
                      type: array
                  required:
                  - Validity
                  - conditions
                  type: object
                type: array
              compliant:
                description: "The worst result: Compliant, Waived, Pending or NonCompliant; or Terminating. Absent if it is unknown, or there is no cluster."
                type: string
              compliantClusters:
                description: Compliant clusters out of all, such as 2/3.
                type: string
              conditions:
                description: >-
                  Valid says whether the hub accepts this generation. If not, the last good one
                  stays in force.
                items:
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              history:
                description: "For a ConfigurationPolicy on one cluster: its last ten messages, newest first."
                items:
                  properties:
                    lastTimestamp:
                      description: When it happened.
                      type: string
                    message:
                      description: The policy's message then.
                      type: string
                  required:
                  - lastTimestamp
                  - message
                  type: object
                type: array
              hold:
                description: Deletions that wait for approval.
                properties:
                  clusters:
                    description: On how many clusters.
                    format: int64
                    minimum: 0
                    type: integer
                  digest:
                    description: >-
                      Set the annotation muster.dev/approve to this to release exactly these
                      deletions.
                    type: string
                  objects:
                    description: How many objects would be deleted.
                    format: int64
                    minimum: 0
                    type: integer
                  reasons:
                    description: Why they are held.
                    items:
                      type: string
                    type: array
                required:
                - objects
                - clusters
                - reasons
                - digest
                type: object
              lastEvaluated:
                description: When its result last changed.
                type: string
              lastEvaluatedGeneration:
                description: Set once the cluster has reported on this generation.
                format: int64
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              placement:
                description: The bindings that name it.
                items:
                  properties:
                    placement:
                      description: The Placement that it names.
                      type: string
                    placementBinding:
                      description: The binding.
                      type: string
                    placementRule:
                      description: The PlacementRule that it names.
                      type: string
                    policySet:
                      description: The PolicySet that it goes through.
                      type: string
                  required:
                  - placementBinding
                  type: object
                type: array
              relatedObjects:
                description: "For a ConfigurationPolicy on one cluster: its objects. Of many, violations come first and the rest are left out."
                items:
                  properties:
                    compliant:
                      description: Its verdict. Absent if it is unknown.
                      type: string
                    object:
                      description: The object on the cluster.
                      properties:
                        apiVersion:
                          description: Its API version.
                          type: string
                        kind:
                          description: Its kind.
                          type: string
                        metadata:
                          additionalProperties:
                            nullable: true
                            type: string
                          description: Its name, and its namespace if it has one.
                          type: object
                      required:
                      - apiVersion
                      - kind
                      - metadata
                      type: object
                    properties:
                      additionalProperties:
                        nullable: true
                        type: string
                      description: Has the key diff, if the object differs from its definition.
                      type: object
                    reason:
                      description: Such as "Resource found as expected".
                      type: string
                  required:
                  - object
                  - reason
                  type: object
                type: array
              status:
                description: Its clusters by name. Of a large fleet, only the worst are listed.
                items:
                  properties:
                    clustername:
                      description: The cluster.
                      type: string
                    clusternamespace:
                      description: The same as clustername.
                      type: string
                    compliant:
                      description: Its worst result. Absent if that is unknown.
                      type: string
                  required:
                  - clustername
                  - clusternamespace
                  type: object
                type: array
              summary:
                additionalProperties:
                  format: int64
                  minimum: 0
                  nullable: true
                  type: integer
                description: How many results are in each state. Always exact.
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedclusters.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    categories:
    - muster
    kind: ManagedCluster
    plural: managedclusters
    shortNames:
    - mcl
    singular: managedcluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="ManagedClusterJoined")].status
      name: Joined
      type: string
    - jsonPath: .status.conditions[?(@.type=="ManagedClusterConditionAvailable")].status
      name: Available
      type: string
    - jsonPath: .status.version.kubernetes
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A cluster that an agent serves. Placement reads its labels.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: How the cluster takes part in placement.
            properties:
              hubAcceptsClient:
                description: "Has no effect: an agent is admitted by its join token."
                type: boolean
              leaseDurationSeconds:
                description: "Has no effect: the hub sees whether the agent is connected."
                format: int32
                type: integer
              managedClusterClientConfigs:
                description: "Has no effect: the hub never calls a cluster's API server."
                items:
                  properties:
                    caBundle:
                      description: Its certificate authority, in base64.
                      type: string
                    url:
                      description: The address of the API server.
                      type: string
                  required:
                  - url
                  type: object
                type: array
              taints:
                description: A Placement selects the cluster only if it tolerates these.
                items:
                  properties:
                    effect:
                      description: >-
                        NoSelect excludes the cluster, NoSelectIfNew only where it is not chosen yet,
                        PreferNoSelect nowhere.
                      enum:
                      - NoSelect
                      - PreferNoSelect
                      - NoSelectIfNew
                      type: string
                    key:
                      description: What a toleration names.
                      type: string
                    timeAdded:
                      description: When it was added, for people to read.
                      type: string
                    value:
                      description: What a toleration with operator Equal compares.
                      type: string
                  required:
                  - key
                  - effect
                  type: object
                type: array
            type: object
          status:
            description: What the cluster's agent reports.
            properties:
              clusterClaims:
                description: The cluster's ClusterClaims.
                items:
                  properties:
                    name:
                      description: The claim's name.
                      type: string
                    value:
                      description: Its value.
                      type: string
                  required:
                  - name
                  - value
                  type: object
                type: array
              conditions:
                description: >-
                  Valid says whether the hub accepts this generation. If not, the last good one
                  stays in force.
                items:
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              version:
                additionalProperties:
                  nullable: true
                  type: string
                description: Has the key kubernetes.
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedclustersets.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    categories:
    - muster
    kind: ManagedClusterSet
    plural: managedclustersets
    shortNames:
    - mclset
    singular: managedclusterset
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="ClusterSetEmpty")].status
      name: Empty
      type: string
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: Clusters that can be opened to a namespace together.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The clusters in the set.
            properties:
              clusterSelector:
                description: By default, the clusters whose clusterset label names this set.
                properties:
                  labelSelector:
                    description: With selectorType LabelSelector, the clusters in the set.
                    properties:
                      matchExpressions:
                        description: Conditions on labels, all of which must hold.
                        items:
                          description: A condition on one label.
                          properties:
                            key:
                              description: The label's key.
                              type: string
                            operator:
                              description: How the label relates to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: Required for In and NotIn, and not allowed otherwise.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          nullable: true
                          type: string
                        description: Labels that must be present with exactly these values.
                        type: object
                    type: object
                  selectorType:
                    description: Whether clusters join by their clusterset label or by labelSelector.
                    enum:
                    - ExclusiveClusterSetLabel
                    - LabelSelector
                    type: string
                type: object
            type: object
          status:
            description: What the hub makes of the document.
            properties:
              conditions:
                description: >-
                  Valid says whether the hub accepts this generation. If not, the last good one
                  stays in force.
                items:
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedclustersetbindings.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    categories:
    - muster
    kind: ManagedClusterSetBinding
    plural: managedclustersetbindings
    shortNames:
    - mclsetbinding
    singular: managedclustersetbinding
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Bound")].status
      name: Bound
      type: string
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: Opens a cluster set to the policies of this namespace.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The set that this namespace may place policies on.
            properties:
              clusterSet:
                description: >-
                  Must equal the binding's name. In an untrusted namespace it counts only if the
                  set's annotation muster.dev/bindable-from names the namespace.
                type: string
            required:
            - clusterSet
            type: object
          status:
            description: What the hub makes of the document.
            properties:
              conditions:
                description: >-
                  Valid says whether the hub accepts this generation. If not, the last good one
                  stays in force.
                items:
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: memberrolls.muster.dev
spec:
  group: muster.dev
  names:
    categories:
    - muster
    kind: MemberRoll
    plural: memberrolls
    shortNames:
    - roll
    - rolls
    singular: memberroll
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.annotations.configuredMemberCount
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A named set of namespaces that policies share.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The namespaces that belong to the roll.
            properties:
              exclude:
                description: Names or globs of namespaces that are never members.
                items:
                  type: string
                type: array
              memberSelectors:
                description: A namespace whose labels match any one of these is a member.
                items:
                  description: A label selector. An empty one matches everything.
                  properties:
                    matchExpressions:
                      description: Conditions on labels, all of which must hold.
                      items:
                        description: A condition on one label.
                        properties:
                          key:
                            description: The label's key.
                            type: string
                          operator:
                            description: How the label relates to the values.
                            enum:
                            - In
                            - NotIn
                            - Exists
                            - DoesNotExist
                            type: string
                          values:
                            description: Required for In and NotIn, and not allowed otherwise.
                            items:
                              type: string
                            type: array
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                    matchLabels:
                      additionalProperties:
                        nullable: true
                        type: string
                      description: Labels that must be present with exactly these values.
                      type: object
                  type: object
                type: array
              members:
                description: Names or globs. Only an exact name takes a kube-* or openshift-* namespace.
                items:
                  type: string
                type: array
            type: object
          status:
            description: >-
              The members on all the roll's clusters together. Long lists are cut; the counts
              are exact.
            properties:
              annotations:
                additionalProperties:
                  nullable: true
                  type: string
                description: Has the key configuredMemberCount, such as 2/3.
                type: object
              clusters:
                description: The counts of each cluster.
                items:
                  properties:
                    configured:
                      description: Members that exist and have what enforcing policies want.
                      format: int64
                      minimum: 0
                      type: integer
                    name:
                      description: The cluster.
                      type: string
                    observedGeneration:
                      description: The roll's generation that the counts describe.
                      format: int64
                      type: integer
                    pending:
                      description: Members that are missing or not configured yet.
                      format: int64
                      minimum: 0
                      type: integer
                    terminating:
                      description: Members that are being deleted.
                      format: int64
                      minimum: 0
                      type: integer
                    unknown:
                      description: Why membership cannot be known now.
                      type: string
                  required:
                  - name
                  - observedGeneration
                  - configured
                  - pending
                  - terminating
                  type: object
                type: array
              conditions:
                description: >-
                  Valid says whether the hub accepts this generation. If not, the last good one
                  stays in force.
                items:
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              configuredMembers:
                description: Those that are configured wherever they are members.
                items:
                  type: string
                type: array
              memberStatuses:
                description: A condition of type Reconciled for each member, pending ones first.
                items:
                  properties:
                    conditions:
                      description: One condition, of type Reconciled.
                      items:
                        properties:
                          lastTransitionTime:
                            description: When its status last changed.
                            type: string
                          message:
                            description: The cause, for people.
                            type: string
                          reason:
                            description: The cause, for programs.
                            type: string
                          status:
                            description: True, False or Unknown.
                            type: string
                          type:
                            description: What it is about.
                            type: string
                        required:
                        - type
                        - status
                        - reason
                        - message
                        - lastTransitionTime
                        type: object
                      type: array
                    namespace:
                      description: The member.
                      type: string
                  required:
                  - namespace
                  - conditions
                  type: object
                type: array
              members:
                description: The namespaces that are members on any cluster.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              pendingMembers:
                description: Those that are missing, or not configured yet, on some cluster.
                items:
                  type: string
                type: array
              terminatingMembers:
                description: Those that are being deleted on some cluster.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placements.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    categories:
    - muster
    kind: Placement
    plural: placements
    shortNames: []
    singular: placement
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.numberOfSelectedClusters
      name: Selected
      type: integer
    - jsonPath: .status.conditions[?(@.type=="PlacementSatisfied")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Selects clusters from bound cluster sets.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Selects among the clusters of the sets that are bound to this namespace.
            properties:
              clusterSets:
                description: Only these of the bound sets. None means all of them.
                items:
                  type: string
                type: array
              decisionStrategy:
                description: "Has no effect: as in OCM, policies go to all decision groups at once."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              numberOfClusters:
                description: >-
                  At most this many. A chosen cluster stays while it matches; new ones are taken
                  by name.
                format: int32
                minimum: 0
                type: integer
              predicates:
                description: A cluster must match one of these, if there are any.
                items:
                  properties:
                    requiredClusterSelector:
                      description: Conditions that must all hold.
                      properties:
                        celSelector:
                          description: "Not supported: a Placement that has expressions is refused."
                          properties:
                            celExpressions:
                              description: Must be empty.
                              items:
                                type: string
                              type: array
                          type: object
                        claimSelector:
                          description: Tests the claims that the cluster's agent reports.
                          properties:
                            matchExpressions:
                              description: Conditions on labels, all of which must hold.
                              items:
                                description: A condition on one label.
                                properties:
                                  key:
                                    description: The label's key.
                                    type: string
                                  operator:
                                    description: How the label relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: Required for In and NotIn, and not allowed otherwise.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                nullable: true
                                type: string
                              description: Labels that must be present with exactly these values.
                              type: object
                          type: object
                        labelSelector:
                          description: Tests the cluster's labels.
                          properties:
                            matchExpressions:
                              description: Conditions on labels, all of which must hold.
                              items:
                                description: A condition on one label.
                                properties:
                                  key:
                                    description: The label's key.
                                    type: string
                                  operator:
                                    description: How the label relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: Required for In and NotIn, and not allowed otherwise.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                nullable: true
                                type: string
                              description: Labels that must be present with exactly these values.
                              type: object
                          type: object
                      type: object
                  type: object
                type: array
              prioritizerPolicy:
                description: Only the built-in prioritizer Steady is supported.
                properties:
                  configurations:
                    description: Any but Steady must have weight 0.
                    items:
                      properties:
                        scoreCoordinate:
                          description: Where the score comes from.
                          properties:
                            addOn:
                              description: Not supported.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            builtIn:
                              description: The name of a built-in prioritizer.
                              type: string
                            type:
                              description: BuiltIn or AddOn.
                              type: string
                          type: object
                        weight:
                          description: 1 by default. 0 turns the prioritizer off.
                          format: int32
                          type: integer
                      required:
                      - scoreCoordinate
                      type: object
                    type: array
                  mode:
                    description: Either way, the choice is steady.
                    enum:
                    - Additive
                    - Exact
                    type: string
                type: object
              spreadPolicy:
                description: Has no effect, as in OCM.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              tolerations:
                description: The taints that do not exclude a cluster.
                items:
                  properties:
                    effect:
                      description: The taint's effect. None matches every effect.
                      enum:
                      - NoSelect
                      - PreferNoSelect
                      - NoSelectIfNew
                      type: string
                    key:
                      description: The taint's key. With operator Exists, none matches every key.
                      type: string
                    operator:
                      description: Equal, the default, compares the value. Exists takes any.
                      enum:
                      - Equal
                      - Exists
                      type: string
                    tolerationSeconds:
                      description: >-
                        Allowed only for the unreachable and unavailable taints, which never exclude a
                        cluster.
                      format: int64
                      type: integer
                    value:
                      description: The taint's value.
                      type: string
                  type: object
                type: array
            type: object
          status:
            description: The clusters that it selects.
            properties:
              conditions:
                description: >-
                  Valid says whether the hub accepts this generation. If not, the last good one
                  stays in force.
                items:
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              decisions:
                description: By name. Of a large fleet, only the first are listed.
                items:
                  properties:
                    clusterName:
                      description: The cluster.
                      type: string
                    clusterNamespace:
                      description: The same as clusterName.
                      type: string
                  required:
                  - clusterName
                  - clusterNamespace
                  type: object
                type: array
              numberOfSelectedClusters:
                description: Always exact.
                format: int64
                minimum: 0
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placementbindings.policy.open-cluster-management.io
spec:
  group: policy.open-cluster-management.io
  names:
    categories:
    - muster
    kind: PlacementBinding
    plural: placementbindings
    shortNames:
    - pb
    singular: placementbinding
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .placementRef.name
      name: Placement
      type: string
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Sends policies to the clusters that a placement selects.
        properties:
          apiVersion:
            type: string
          bindingOverrides:
            description: What changes for the subjects on this binding's clusters.
            properties:
              remediationAction:
                description: Enforces the subjects, whatever their own action.
                enum:
                - enforce
                - Enforce
                type: string
            type: object
          kind:
            type: string
          metadata:
            type: object
          placementRef:
            description: A Placement or PlacementRule in this namespace.
            properties:
              apiGroup:
                description: The API group of the kind.
                type: string
              kind:
                description: The kind of the document.
                type: string
              name:
                description: The name of the document.
                type: string
            required:
            - kind
            - name
            type: object
          status:
            description: What the hub makes of the document.
            properties:
              conditions:
                description: >-
                  Valid says whether the hub accepts this generation. If not, the last good one
                  stays in force.
                items:
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
            type: object
          subFilter:
            description: >-
              With restricted, the binding places nothing, and overrides only where another
              one places.
            enum:
            - restricted
            type: string
          subjects:
            description: Policies, ConfigurationPolicies and PolicySets in this namespace.
            items:
              properties:
                apiGroup:
                  description: The API group of the kind.
                  type: string
                kind:
                  description: The kind of the document.
                  type: string
                name:
                  description: The name of the document.
                  type: string
              required:
              - kind
              - name
              type: object
            minItems: 1
            type: array
        required:
        - placementRef
        - subjects
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placementrules.apps.open-cluster-management.io
spec:
  group: apps.open-cluster-management.io
  names:
    categories:
    - muster
    kind: PlacementRule
    plural: placementrules
    shortNames: []
    singular: placementrule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.numberOfSelectedClusters
      name: Selected
      type: integer
    - jsonPath: .status.conditions[?(@.type=="PlacementSatisfied")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Selects clusters by name or label.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              Selects clusters without regard to taints. An empty spec selects all that the
              namespace may reach.
            properties:
              clusterConditions:
                description: >-
                  Have no effect, since an outage never withdraws a policy. The status must be
                  "True".
                items:
                  properties:
                    status:
                      description: Must be "True".
                      type: string
                    type:
                      description: Such as ManagedClusterConditionAvailable.
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
              clusterReplicas:
                description: >-
                  At most this many. A chosen cluster stays while it matches; new ones are taken
                  by name.
                format: int32
                minimum: 0
                type: integer
              clusterSelector:
                description: Tests the cluster's labels.
                properties:
                  matchExpressions:
                    description: Conditions on labels, all of which must hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: Required for In and NotIn, and not allowed otherwise.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Labels that must be present with exactly these values.
                    type: object
                type: object
              clusters:
                description: These clusters, in place of clusterSelector.
                items:
                  properties:
                    name:
                      description: The cluster's label "name", which is by default its name.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              resourceHint:
                description: Not supported.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
          status:
            description: The clusters that it selects.
            properties:
              conditions:
                description: >-
                  Valid says whether the hub accepts this generation. If not, the last good one
                  stays in force.
                items:
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              decisions:
                description: By name. Of a large fleet, only the first are listed.
                items:
                  properties:
                    clusterName:
                      description: The cluster.
                      type: string
                    clusterNamespace:
                      description: The same as clusterName.
                      type: string
                  required:
                  - clusterName
                  - clusterNamespace
                  type: object
                type: array
              numberOfSelectedClusters:
                description: Always exact.
                format: int64
                minimum: 0
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policies.policy.open-cluster-management.io
spec:
  group: policy.open-cluster-management.io
  names:
    categories:
    - muster
    kind: Policy
    plural: policies
    shortNames:
    - plc
    singular: policy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.remediationAction
      name: Action
      type: string
    - jsonPath: .status.compliant
      name: Compliance
      type: string
    - jsonPath: .status.compliantClusters
      name: Clusters
      type: string
    - jsonPath: .status.hold.objects
      name: Held
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: ConfigurationPolicies that are placed together.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The templates, and how they are run.
            properties:
              clusterSelector:
                description: >-
                  The clusters that it goes to, besides those of its bindings. {} is every
                  cluster.
                properties:
                  matchExpressions:
                    description: Conditions on labels, all of which must hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: How the label relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: Required for In and NotIn, and not allowed otherwise.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      nullable: true
                      type: string
                    description: Labels that must be present with exactly these values.
                    type: object
                type: object
              copyPolicyMetadata:
                description: Has no effect, since no copy of the policy is stored for each cluster.
                type: boolean
              dependencies:
                description: >-
                  States that other policies must have on a cluster before any template runs
                  there.
                items:
                  properties:
                    apiVersion:
                      description: The API version of what it depends on.
                      type: string
                    compliance:
                      description: The state that it must have on the same cluster.
                      enum:
                      - Compliant
                      - NonCompliant
                      - Pending
                      type: string
                    kind:
                      description: Policy, PolicySet, or the kind of a template.
                      type: string
                    name:
                      description: >-
                        Without a namespace, a dotted name of a Policy or PolicySet is read as
                        NAMESPACE.NAME.
                      type: string
                    namespace:
                      description: By default, the namespace of this policy.
                      type: string
                  required:
                  - kind
                  - name
                  - compliance
                  type: object
                type: array
              disabled:
                description: True takes the policy off every cluster.
                type: boolean
              hubTemplateOptions:
                description: How hub templates are rendered.
                properties:
                  serviceAccountName:
                    description: >-
                      A service account in this namespace. Hub templates then read whatever it may
                      list and watch.
                    type: string
                type: object
              policy-templates:
                description: What runs on each cluster.
                items:
                  properties:
                    extraDependencies:
                      description: Dependencies of this template alone.
                      items:
                        properties:
                          apiVersion:
                            description: The API version of what it depends on.
                            type: string
                          compliance:
                            description: The state that it must have on the same cluster.
                            enum:
                            - Compliant
                            - NonCompliant
                            - Pending
                            type: string
                          kind:
                            description: Policy, PolicySet, or the kind of a template.
                            type: string
                          name:
                            description: >-
                              Without a namespace, a dotted name of a Policy or PolicySet is read as
                              NAMESPACE.NAME.
                            type: string
                          namespace:
                            description: By default, the namespace of this policy.
                            type: string
                        required:
                        - kind
                        - name
                        - compliance
                        type: object
                      type: array
                    ignorePending:
                      description: Report Compliant, not Pending, while a dependency is unmet.
                      type: boolean
                    objectDefinition:
                      description: A ConfigurationPolicy. Any other kind is reported as Unknown.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - objectDefinition
                  type: object
                type: array
              remediationAction:
                description: Replaces each template's own action, except InformOnly.
                enum:
                - inform
                - Inform
                - enforce
                - Enforce
                type: string
            required:
            - policy-templates
            type: object
          status:
            description: The policy's results across its clusters.
            properties:
              compliancyDetails:
                description: "For a ConfigurationPolicy on one cluster: the verdict on each object template."
                items:
                  properties:
                    Compliant:
                      description: The template's verdict. Absent if it is unknown.
                      type: string
                    Validity:
                      additionalProperties:
                        nullable: true
                        type: string
                      description: Always empty.
                      type: object
                    conditions:
                      description: One condition, of type violation or notification.
                      items:
                        properties:
                          lastTransitionTime:
                            description: When its status last changed.
                            type: string
                          message:
                            description: The cause, for people.
                            type: string
                          reason:
                            description: The cause, for programs.
                            type: string
                          status:
                            description: True, False or Unknown.
                            type: string
                          type:
                            description: What it is about.
                            type: string
                        required:
                        - type
                        - status
                        - reason
                        - message
                        - lastTransitionTime
                        type: object
                      type: array
                  required:
                  - Validity
                  - conditions
                  type: object
                type: array
              compliant:
                description: "The worst result: Compliant, Waived, Pending or NonCompliant; or Terminating. Absent if it is unknown, or there is no cluster."
                type: string
              compliantClusters:
                description: Compliant clusters out of all, such as 2/3.
                type: string
              conditions:
                description: >-
                  Valid says whether the hub accepts this generation. If not, the last good one
                  stays in force.
                items:
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              history:
                description: "For a ConfigurationPolicy on one cluster: its last ten messages, newest first."
                items:
                  properties:
                    lastTimestamp:
                      description: When it happened.
                      type: string
                    message:
                      description: The policy's message then.
                      type: string
                  required:
                  - lastTimestamp
                  - message
                  type: object
                type: array
              hold:
                description: Deletions that wait for approval.
                properties:
                  clusters:
                    description: On how many clusters.
                    format: int64
                    minimum: 0
                    type: integer
                  digest:
                    description: >-
                      Set the annotation muster.dev/approve to this to release exactly these
                      deletions.
                    type: string
                  objects:
                    description: How many objects would be deleted.
                    format: int64
                    minimum: 0
                    type: integer
                  reasons:
                    description: Why they are held.
                    items:
                      type: string
                    type: array
                required:
                - objects
                - clusters
                - reasons
                - digest
                type: object
              lastEvaluated:
                description: When its result last changed.
                type: string
              lastEvaluatedGeneration:
                description: Set once the cluster has reported on this generation.
                format: int64
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              placement:
                description: The bindings that name it.
                items:
                  properties:
                    placement:
                      description: The Placement that it names.
                      type: string
                    placementBinding:
                      description: The binding.
                      type: string
                    placementRule:
                      description: The PlacementRule that it names.
                      type: string
                    policySet:
                      description: The PolicySet that it goes through.
                      type: string
                  required:
                  - placementBinding
                  type: object
                type: array
              relatedObjects:
                description: "For a ConfigurationPolicy on one cluster: its objects. Of many, violations come first and the rest are left out."
                items:
                  properties:
                    compliant:
                      description: Its verdict. Absent if it is unknown.
                      type: string
                    object:
                      description: The object on the cluster.
                      properties:
                        apiVersion:
                          description: Its API version.
                          type: string
                        kind:
                          description: Its kind.
                          type: string
                        metadata:
                          additionalProperties:
                            nullable: true
                            type: string
                          description: Its name, and its namespace if it has one.
                          type: object
                      required:
                      - apiVersion
                      - kind
                      - metadata
                      type: object
                    properties:
                      additionalProperties:
                        nullable: true
                        type: string
                      description: Has the key diff, if the object differs from its definition.
                      type: object
                    reason:
                      description: Such as "Resource found as expected".
                      type: string
                  required:
                  - object
                  - reason
                  type: object
                type: array
              status:
                description: Its clusters by name. Of a large fleet, only the worst are listed.
                items:
                  properties:
                    clustername:
                      description: The cluster.
                      type: string
                    clusternamespace:
                      description: The same as clustername.
                      type: string
                    compliant:
                      description: Its worst result. Absent if that is unknown.
                      type: string
                  required:
                  - clustername
                  - clusternamespace
                  type: object
                type: array
              summary:
                additionalProperties:
                  format: int64
                  minimum: 0
                  nullable: true
                  type: integer
                description: How many results are in each state. Always exact.
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policysets.policy.open-cluster-management.io
spec:
  group: policy.open-cluster-management.io
  names:
    categories:
    - muster
    kind: PolicySet
    plural: policysets
    shortNames:
    - plcset
    singular: policyset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.compliant
      name: Compliance
      type: string
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Policies that one binding can name.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Policies that are bound together.
            properties:
              description:
                description: What the set is for.
                type: string
              exclusions:
                description: Members that this set withholds from some clusters.
                items:
                  properties:
                    clusterNames:
                      description: The clusters that it does not reach through this set.
                      items:
                        type: string
                      type: array
                    policyName:
                      description: A member of the set.
                      type: string
                    reason:
                      description: Why, for people to read.
                      type: string
                  required:
                  - policyName
                  - clusterNames
                  type: object
                type: array
              policies:
                description: Names of Policies in this namespace.
                items:
                  type: string
                type: array
            required:
            - policies
            type: object
          status:
            description: The members' results on the set's own clusters.
            properties:
              compliant:
                description: The worst result of any member. Absent if one is unknown.
                type: string
              conditions:
                description: >-
                  Valid says whether the hub accepts this generation. If not, the last good one
                  stays in force.
                items:
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              placement:
                description: The bindings that name it.
                items:
                  properties:
                    placement:
                      description: The Placement that it names.
                      type: string
                    placementBinding:
                      description: The binding.
                      type: string
                    placementRule:
                      description: The PlacementRule that it names.
                      type: string
                    policySet:
                      description: The PolicySet that it goes through.
                      type: string
                  required:
                  - placementBinding
                  type: object
                type: array
              statusMessage:
                description: Names the members that are missing, disabled or without a result.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: servicemeshmemberrolls.maistra.io
spec:
  group: maistra.io
  names:
    categories:
    - muster
    kind: ServiceMeshMemberRoll
    plural: servicemeshmemberrolls
    shortNames:
    - smmr
    singular: servicemeshmemberroll
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.annotations.configuredMemberCount
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A service mesh's members, read as the roll named default.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The namespaces that belong to the mesh.
            properties:
              memberSelectors:
                description: >-
                  A namespace whose labels match any one of these is a member. Not allowed with
                  members.
                items:
                  description: A label selector. An empty one matches everything.
                  properties:
                    matchExpressions:
                      description: Conditions on labels, all of which must hold.
                      items:
                        description: A condition on one label.
                        properties:
                          key:
                            description: The label's key.
                            type: string
                          operator:
                            description: How the label relates to the values.
                            enum:
                            - In
                            - NotIn
                            - Exists
                            - DoesNotExist
                            type: string
                          values:
                            description: Required for In and NotIn, and not allowed otherwise.
                            items:
                              type: string
                            type: array
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                    matchLabels:
                      additionalProperties:
                        nullable: true
                        type: string
                      description: Labels that must be present with exactly these values.
                      type: object
                  type: object
                type: array
              members:
                description: Namespace names, or "*" alone for every namespace but the system's.
                items:
                  type: string
                type: array
            type: object
          status:
            description: >-
              The members on all the roll's clusters together. Long lists are cut; the counts
              are exact.
            properties:
              annotations:
                additionalProperties:
                  nullable: true
                  type: string
                description: Has the key configuredMemberCount, such as 2/3.
                type: object
              clusters:
                description: The counts of each cluster.
                items:
                  properties:
                    configured:
                      description: Members that exist and have what enforcing policies want.
                      format: int64
                      minimum: 0
                      type: integer
                    name:
                      description: The cluster.
                      type: string
                    observedGeneration:
                      description: The roll's generation that the counts describe.
                      format: int64
                      type: integer
                    pending:
                      description: Members that are missing or not configured yet.
                      format: int64
                      minimum: 0
                      type: integer
                    terminating:
                      description: Members that are being deleted.
                      format: int64
                      minimum: 0
                      type: integer
                    unknown:
                      description: Why membership cannot be known now.
                      type: string
                  required:
                  - name
                  - observedGeneration
                  - configured
                  - pending
                  - terminating
                  type: object
                type: array
              conditions:
                description: >-
                  Valid says whether the hub accepts this generation. If not, the last good one
                  stays in force.
                items:
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              configuredMembers:
                description: Those that are configured wherever they are members.
                items:
                  type: string
                type: array
              memberStatuses:
                description: A condition of type Reconciled for each member, pending ones first.
                items:
                  properties:
                    conditions:
                      description: One condition, of type Reconciled.
                      items:
                        properties:
                          lastTransitionTime:
                            description: When its status last changed.
                            type: string
                          message:
                            description: The cause, for people.
                            type: string
                          reason:
                            description: The cause, for programs.
                            type: string
                          status:
                            description: True, False or Unknown.
                            type: string
                          type:
                            description: What it is about.
                            type: string
                        required:
                        - type
                        - status
                        - reason
                        - message
                        - lastTransitionTime
                        type: object
                      type: array
                    namespace:
                      description: The member.
                      type: string
                  required:
                  - namespace
                  - conditions
                  type: object
                type: array
              members:
                description: The namespaces that are members on any cluster.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              pendingMembers:
                description: Those that are missing, or not configured yet, on some cluster.
                items:
                  type: string
                type: array
              terminatingMembers:
                description: Those that are being deleted on some cluster.
                items:
                  type: string
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: waivers.muster.dev
spec:
  group: muster.dev
  names:
    categories:
    - muster
    kind: Waiver
    plural: waivers
    shortNames: []
    singular: waiver
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.expires
      name: Expires
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An exception to policy that expires.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What is neither enforced nor pruned, why, and until when.
            properties:
              clusters:
                description: Names or globs of clusters. None means every cluster.
                items:
                  type: string
                type: array
              expires:
                description: When it ends, in RFC 3339 form.
                format: date-time
                type: string
              namespaces:
                description: >-
                  Names or globs of target namespaces. None means all, and cluster-scoped objects
                  too.
                items:
                  type: string
                type: array
              policies:
                description: >-
                  Names or globs of policies in this namespace. POLICY/NAME is one template of a
                  Policy.
                items:
                  type: string
                minItems: 1
                type: array
              reason:
                description: Shown beside everything that it waives.
                minLength: 1
                type: string
            required:
            - policies
            - reason
            - expires
            type: object
          status:
            description: What the hub makes of the document.
            properties:
              conditions:
                description: >-
                  Valid says whether the hub accepts this generation. If not, the last good one
                  stays in force.
                items:
                  properties:
                    lastTransitionTime:
                      description: When its status last changed.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
