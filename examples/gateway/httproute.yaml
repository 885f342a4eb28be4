# The gateway behind the Gateway API.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: llm
spec:
  parentRefs:
    - {name: public, namespace: ingress}
  hostnames: [llm.example.com]
  rules:
    - backendRefs:
        - {name: llm, port: 80}
      timeouts:
        request: 0s # no limit: a stream, or a wake, may take minutes
