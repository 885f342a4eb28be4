# The gateway behind Traefik, which passes streams on as they come. Another controller must be
# told not to buffer them, and to wait as long as a model takes to wake.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: llm
spec:
  ingressClassName: traefik
  rules:
    - host: llm.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: llm, port: {name: http}}
