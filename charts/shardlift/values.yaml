# Shardlift's own image, built from the Dockerfile. The operator, loaders and Jobs run it.
image: ""
imagePullSecrets: []

workloads:
  # The Dockerfile's `workloads` target, for ModelBatch and ModelEvaluation. By default `image`.
  image: ""

# Defaults for every vLLM container. A deployment takes up a change when its own spec next changes.
engine:
  image: vllm/vllm-openai:v0.33.0
  args: []
  env: {}

# A DaemonSet that keeps `engine.image` pulled, so that a new replica does not wait for the image.
prePull:
  enabled: false
  extraImages: [] # further images to keep. Each needs `sh` and `sleep`
  # The nodes. By default, all that have no taint.
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Defaults for every pod, the operator's included. Replicas take up a change when their spec next
# changes, or when they are restarted.
pods:
  user: 1000 # also the group; `none` leaves both to the cluster, as OpenShift demands
  proxy:
    # The proxy's URLs. They can be read in every pod's spec.
    http: ""
    https: ""
    # In their place, for a URL with a password: a Secret's entry that holds the URL. The Secret
    # must exist in the operator's namespace and in each model's.
    httpSecret: {name: "", key: url}
    httpsSecret: {name: "", key: url}
    # Hosts with commas between them. Loopback, .svc and the API server are never proxied.
    noProxy: ""
  ca: "" # PEM of private authorities, which are trusted beside the public ones
  # By container: inspect, preprocess, slicer, activator, router, batch or evaluation. To name a
  # resource replaces both its request and its limit. For example:
  #   slicer: {requests: {cpu: 2}, limits: {cpu: 8}}
  resources: {}

# Where shards are kept. Changing these replaces every model pod.
store:
  uri: "" # s3://bucket, gs://bucket or az://container, with or without a /prefix
  # For az://, https://ACCOUNT.blob.core.windows.net. Otherwise only where it is not AWS or Google.
  endpoint: ""
  region: "" # for S3
  addressingStyle: auto # for S3
  ca: "" # PEM, if the endpoint's certificate is from a private authority
  # A Secret with AWS_* keys, GOOGLE_SERVICE_ACCOUNT_KEY or AZURE_STORAGE_ACCOUNT_KEY, looked for in
  # the operator's namespace and in each model's.
  # Where there is none, the service account's workload identity is used.
  secretName: shardlift-store

# Without a URL the operator reads the pods' /metrics itself.
prometheus:
  url: ""
  ca: ""
  headers: {} # such as X-Scope-OrgID. They are not kept secret
  # At most one of these three. Their Secrets are in the operator's namespace, and may rotate.
  bearerTokenSecret: {name: "", key: token}
  basicAuthSecret: {name: "", usernameKey: username, passwordKey: password}
  # Amazon Managed Service for Prometheus. The operator's workload identity signs, or else the
  # AWS_* keys in secretName.
  sigv4: {region: "", secretName: ""}

# The only namespaces in which the operator acts, with Roles alone. Empty means all.
namespaces: []

crds:
  install: true

monitoring:
  scrapeAnnotations: true
  podMonitor: {enabled: false, interval: 5s, labels: {}}
  alerts: {enabled: false, labels: {}}
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}

# The operator's own pods.
operator:
  # With 2, a standby takes over when the leader stops. Scaling and waking need an operator.
  replicas: 1
  serviceAccountAnnotations: {}
  podLabels: {}
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
