# Copies a pull secret from the hub into every member of the roll `tenants`, on every cluster.
# The roll is in tenant-baseline.yaml. The Secret comes first, in the policy's namespace:
#
#   kubectl create secret docker-registry registry-credentials --dry-run=client -o yaml \
#     --docker-server=registry.example.com --docker-username=puller --docker-password="$PASSWORD" |
#     muster apply -f -
#   muster apply -f deploy/examples/pull-secret.yaml
#
# To rotate it, apply the Secret again. If it goes missing, the copies stay as they are.
apiVersion: policy.open-cluster-management.io/v1
kind: ConfigurationPolicy
metadata:
  name: pull-secret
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
        apiVersion: v1
        kind: Secret
        metadata:
          name: pull-secret
        type: kubernetes.io/dockerconfigjson
        data: '{{hub copySecretData "" "registry-credentials" hub}}'
