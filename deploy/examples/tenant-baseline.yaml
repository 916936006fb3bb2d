# What every tenant namespace gets, on every cluster: one roll and five policies.
#
#   muster apply -f deploy/examples/tenant-baseline.yaml
#   kubectl create namespace shop && kubectl label namespace shop tenant=true
#
# The policies enforce. Change `enforce` to `inform` to see what is missing and write nothing.
apiVersion: muster.dev/v1alpha1
kind: MemberRoll
metadata:
  name: tenants
spec:
  memberSelectors:
    - matchLabels:
        tenant: "true"
  exclude: ["*-scratch"]
---
# No traffic comes in unless another NetworkPolicy allows it.
apiVersion: policy.open-cluster-management.io/v1
kind: ConfigurationPolicy
metadata:
  name: default-deny
spec:
  clusterSelector: {}
  namespaceSelector:
    memberRoll: tenants
  remediationAction: enforce
  severity: high
  pruneObjectBehavior: DeleteIfCreated
  object-templates:
    - complianceType: musthave
      objectDefinition:
        apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata:
          name: default-deny
        spec:
          podSelector: {}
          policyTypes: [Ingress]
---
# The support team can look, but not change.
apiVersion: policy.open-cluster-management.io/v1
kind: ConfigurationPolicy
metadata:
  name: support-access
spec:
  clusterSelector: {}
  namespaceSelector:
    memberRoll: tenants
  remediationAction: enforce
  severity: medium
  pruneObjectBehavior: DeleteIfCreated
  object-templates:
    - complianceType: musthave
      objectDefinition:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata:
          name: support-access
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: view
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: platform-support
---
# Containers that ask for nothing get modest requests and a memory limit.
apiVersion: policy.open-cluster-management.io/v1
kind: ConfigurationPolicy
metadata:
  name: container-defaults
spec:
  clusterSelector: {}
  namespaceSelector:
    memberRoll: tenants
  remediationAction: enforce
  severity: low
  pruneObjectBehavior: DeleteIfCreated
  object-templates:
    - complianceType: musthave
      objectDefinition:
        apiVersion: v1
        kind: LimitRange
        metadata:
          name: container-defaults
        spec:
          limits:
            - type: Container
              defaultRequest: {cpu: 100m, memory: 128Mi}
              default: {memory: 512Mi}
---
# No tenant can fill the cluster.
apiVersion: policy.open-cluster-management.io/v1
kind: ConfigurationPolicy
metadata:
  name: tenant-quota
spec:
  clusterSelector: {}
  namespaceSelector:
    memberRoll: tenants
  remediationAction: enforce
  severity: medium
  pruneObjectBehavior: DeleteIfCreated
  object-templates:
    - complianceType: musthave
      objectDefinition:
        apiVersion: v1
        kind: ResourceQuota
        metadata:
          name: tenant-quota
        spec:
          hard:
            pods: "100"
            requests.cpu: "20"
            requests.memory: 64Gi
---
# Settings that workloads read.
apiVersion: policy.open-cluster-management.io/v1
kind: ConfigurationPolicy
metadata:
  name: platform-info
spec:
  clusterSelector: {}
  namespaceSelector:
    memberRoll: tenants
  remediationAction: enforce
  severity: low
  pruneObjectBehavior: DeleteIfCreated
  object-templates:
    - complianceType: musthave
      objectDefinition:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: platform-info
        data:
          docs: https://platform.example.com/docs
          registry: registry.example.com
