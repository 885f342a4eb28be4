# List this folder under `components` in the kustomization that installs Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    options: {disableNameSuffixHash: true}
    files:
      - resource.customizations.health.shardlift.dev_ModelDeployment=health.lua
      - resource.customizations.health.shardlift.dev_ModelEvaluation=health.lua
      - resource.customizations.health.shardlift.dev_ModelBatch=health.lua
      - resource.customizations.health.shardlift.dev_ModelGateway=health.lua
      - resource.customizations.health.shardlift.dev_EnginePool=health.lua
