# Two Applications: the operator, and the models of examples/kustomize/production.
# Put in your own repository, image and bucket.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shardlift
  namespace: argocd
  annotations: {argocd.argoproj.io/sync-wave: "-1"}
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/shardlift.git
    targetRevision: main
    path: charts/shardlift
    helm:
      valuesObject:
        image: registry.example.com/shardlift:0.2.0
        workloads: {image: registry.example.com/shardlift:0.2.0-workloads}
        store: {uri: s3://my-models}
  destination: {server: https://kubernetes.default.svc, namespace: shardlift-system}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: models
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/shardlift.git
    targetRevision: main
    path: examples/kustomize/production
  destination: {server: https://kubernetes.default.svc, namespace: models}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
    # A sync fails while the CRDs are missing or a model is stalled. Both can pass by themselves.
    retry:
      limit: 10
      refresh: true # each retry takes the newest commit, so a fix need not wait for the last
      backoff: {duration: 30s, factor: 2, maxDuration: 10m}
