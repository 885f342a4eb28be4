# For a fleet that outgrows a ModelGateway: the replicas of `chat` behind the Gateway API's
# inference extension. Install its endpoint picker as the Service chat-epp.
# Nothing on this path wakes a model, so keep scaling.minReplicas above 0.
apiVersion: inference.networking.k8s.io/v1
kind: InferencePool
metadata:
  name: chat
spec:
  selector:
    matchLabels:
      shardlift.dev/deployment: chat
      shardlift.dev/role: engine
      apps.kubernetes.io/pod-index: "0"
  targetPorts:
    - number: 8000
  endpointPickerRef:
    name: chat-epp
    port: {number: 9002}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: chat
spec:
  parentRefs:
    - {name: public, namespace: ingress}
  rules:
    - backendRefs:
        - {group: inference.networking.k8s.io, kind: InferencePool, name: chat}
      timeouts:
        request: 0s
