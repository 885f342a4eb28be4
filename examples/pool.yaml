# Three rarely used models on two GPUs. Each sleeps in the pool until a request wakes it.
apiVersion: shardlift.dev/v1alpha1
kind: EnginePool
metadata:
  name: shared
spec:
  replicas: 2
---
apiVersion: shardlift.dev/v1alpha1
kind: ModelDeployment
metadata:
  name: chat
spec:
  model:
    source: hf://HuggingFaceTB/SmolLM2-135M-Instruct
  scaling: {minReplicas: 0}
  poolRef: {name: shared}
---
apiVersion: shardlift.dev/v1alpha1
kind: ModelDeployment
metadata:
  name: embed
spec:
  model:
    source: hf://sentence-transformers/all-MiniLM-L6-v2
    task: Embed
  scaling: {minReplicas: 0}
  poolRef: {name: shared}
---
apiVersion: shardlift.dev/v1alpha1
kind: ModelDeployment
metadata:
  name: rerank
spec:
  model:
    source: hf://cross-encoder/ms-marco-MiniLM-L6-v2
    task: Rerank
  scaling: {minReplicas: 0}
  poolRef: {name: shared, overflow: false} # it would rather wait than start a pod of its own
