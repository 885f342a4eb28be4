# One base URL for every model of the namespace, with a key for each team.
#   kubectl create secret generic team-a --from-literal=key="$(openssl rand -hex 24)"
apiVersion: shardlift.dev/v1alpha1
kind: ModelGateway
metadata:
  name: llm
spec:
  aliases:
    - name: assistant # a tenth of its requests try the new model
      backends:
        - {name: chat-v1, weight: 90}
        - {name: chat-v2, weight: 10}
  keys:
    - name: team-a
      secretRef: {name: team-a, key: key}
      models: [assistant]
    - name: platform
      secretRef: {name: platform, key: key}
