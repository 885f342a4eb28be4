# Generated from the pydantic models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: modeldeployments.shardlift.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: shardlift.dev
  scope: Namespaced
  names:
    kind: ModelDeployment
    plural: modeldeployments
    singular: modeldeployment
    shortNames:
    - sld
    categories:
    - shardlift
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.scaling.minReplicas
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Serving
      type: integer
      jsonPath: .status.readyReplicas
    - name: Desired
      type: integer
      jsonPath: .status.desiredReplicas
    - name: Start
      type: number
      jsonPath: .status.lastStart.totalSeconds
    - name: Source
      type: string
      jsonPath: .spec.model.source
      priority: 1
    - name: URL
      type: string
      jsonPath: .status.url
      priority: 1
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: An autoscaled, OpenAI-compatible server for one model.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          status:
            properties:
              observedGeneration:
                default: -1
                description: The `metadata.generation` of the spec that this status describes.
                type: integer
              phase:
                type: string
                description: A one-word summary of the resource's state. The conditions have the details.
                maxLength: 32768
              conditions:
                description: The conditions Ready, Reconciling and Stalled, which follow the kstatus conventions,
                  and further ones that are specific to the kind.
                items:
                  properties:
                    type:
                      type: string
                      maxLength: 32768
                    status:
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      type: string
                      maxLength: 32768
                    message:
                      default: ''
                      type: string
                      maxLength: 32768
                    observedGeneration:
                      type: integer
                    lastTransitionTime:
                      format: date-time
                      type: string
                      maxLength: 32768
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
                maxItems: 1024
              url:
                type: string
                description: The base URL for OpenAI clients inside the cluster.
                maxLength: 32768
              model:
                properties:
                  inputs:
                    description: A digest of the spec fields that were inspected. When it changes, the
                      source is inspected again.
                    type: string
                    maxLength: 32768
                  source:
                    description: The source that was inspected.
                    type: string
                    maxLength: 32768
                  facts:
                    description: The model's properties, as read from its config and the headers of its
                      weight files.
                    properties:
                      identity:
                        type: string
                        maxLength: 32768
                      revision:
                        type: string
                        maxLength: 32768
                      architecture:
                        type: string
                        maxLength: 32768
                      task:
                        enum:
                        - Generate
                        - Embed
                        - Rerank
                        - Classify
                        - Transcribe
                        type: string
                      dtype:
                        type: string
                        maxLength: 32768
                      quantization:
                        type: string
                        maxLength: 32768
                      weightBytes:
                        type: integer
                      weightParts:
                        description: The parts of a model's weights that the engine's arguments treat
                          differently, in bytes. They do not overlap. What is left over is the layers'
                          other matrices.
                        properties:
                          experts:
                            default: 0
                            type: integer
                          unquantized:
                            default: 0
                            type: integer
                          encoders:
                            default: 0
                            type: integer
                          mtp:
                            default: 0
                            type: integer
                          unused:
                            default: 0
                            type: integer
                          doubtful:
                            default: 0
                            type: integer
                        type: object
                      sourceBytes:
                        type: integer
                      stagingBytes:
                        type: integer
                      layers:
                        type: integer
                      mtpLayers:
                        type: integer
                      hasExperts:
                        type: boolean
                      hiddenSize:
                        type: integer
                      attentionHeads:
                        type: integer
                      kvHeads:
                        type: integer
                      headSize:
                        type: integer
                      latentSize:
                        type: integer
                      fullAttentionLayers:
                        type: integer
                      slidingLayers:
                        default: 0
                        type: integer
                      slidingWindow:
                        type: integer
                      fullHeads:
                        description: What one attention layer caches for a token, before it is split over
                          ranks.
                        properties:
                          count:
                            type: integer
                          values:
                            type: integer
                        required:
                        - count
                        - values
                        type: object
                      slidingHeads:
                        description: What one attention layer caches for a token, before it is split over
                          ranks.
                        properties:
                          count:
                            type: integer
                          values:
                            type: integer
                        required:
                        - count
                        - values
                        type: object
                      indexBytes:
                        type: integer
                      stateBytes:
                        type: integer
                      encoderTokens:
                        type: integer
                      cacheBits:
                        type: integer
                      maxLength:
                        type: integer
                      lengthLimit:
                        type: integer
                      tensorDegrees:
                        items:
                          type: integer
                        type: array
                        maxItems: 1024
                      readyDegrees:
                        default: []
                        items:
                          description: The tensor-parallel and pipeline-parallel sizes that a model is
                            split by.
                          properties:
                            tensor:
                              default: 1
                              type: integer
                            pipeline:
                              default: 1
                              type: integer
                          type: object
                        type: array
                        maxItems: 1024
                    required:
                    - identity
                    - architecture
                    - dtype
                    - weightBytes
                    - sourceBytes
                    - layers
                    - hiddenSize
                    - attentionHeads
                    - kvHeads
                    - headSize
                    - tensorDegrees
                    type: object
                  adapters:
                    additionalProperties:
                      properties:
                        identity:
                          type: string
                          maxLength: 32768
                        revision:
                          type: string
                          maxLength: 32768
                        rank:
                          type: integer
                      required:
                      - identity
                      type: object
                    description: The exact content to which each adapter is pinned, by the adapter's name.
                    type: object
                    maxProperties: 1024
                  draft:
                    properties:
                      identity:
                        type: string
                        maxLength: 32768
                      revision:
                        type: string
                        maxLength: 32768
                      weightBytes:
                        type: integer
                      stagingBytes:
                        type: integer
                    required:
                    - identity
                    - weightBytes
                    type: object
                    description: The exact content to which the draft model is pinned.
                  identityVersion:
                    type: integer
                    description: The version of the scheme by which the identity digests were computed.
                      Version 2 distinguishes sources whose files have equal sizes and modification times.
                      Unset means version 1.
                required:
                - inputs
                - source
                - facts
                type: object
                description: The model as the inspect Job found it, pinned to the source's exact content.
              artifacts:
                description: The state of the shards for each parallelism degree.
                items:
                  properties:
                    uri:
                      description: The folder in the store that holds, or will hold, the weights.
                      type: string
                      maxLength: 32768
                    state:
                      description: The state of the folder. Unsliceable means that the model cannot be
                        sliced, so a verified copy of the checkpoint is served instead.
                      enum:
                      - Pending
                      - Slicing
                      - Copying
                      - Repairing
                      - Ready
                      - Failed
                      - Unsliceable
                      type: string
                    message:
                      type: string
                      description: Why the folder's preprocess Job failed.
                      maxLength: 32768
                    repair:
                      properties:
                        attempts:
                          description: How many times a Job has verified the folder since replicas last
                            loaded it successfully.
                          type: integer
                        finishedAt:
                          format: date-time
                          type: string
                          description: When the last attempt succeeded. Unset while an attempt is running.
                          maxLength: 32768
                      required:
                      - attempts
                      type: object
                      description: The attempts to repair the folder. Set once a replica has found a checksum
                        mismatch in it.
                    scratchBytes:
                      type: integer
                      description: The scratch disk space that the folder's Job requests. Set once a Job
                        has found that it needs more.
                    tensor:
                      description: The tensor-parallel degree.
                      type: integer
                    pipeline:
                      description: The number of pipeline stages.
                      type: integer
                  required:
                  - uri
                  - state
                  - tensor
                  - pipeline
                  type: object
                type: array
                maxItems: 1024
              copies:
                items:
                  properties:
                    uri:
                      description: The folder in the store that holds, or will hold, the weights.
                      type: string
                      maxLength: 32768
                    state:
                      description: The state of the folder. Unsliceable means that the model cannot be
                        sliced, so a verified copy of the checkpoint is served instead.
                      enum:
                      - Pending
                      - Slicing
                      - Copying
                      - Repairing
                      - Ready
                      - Failed
                      - Unsliceable
                      type: string
                    message:
                      type: string
                      description: Why the folder's preprocess Job failed.
                      maxLength: 32768
                    repair:
                      properties:
                        attempts:
                          description: How many times a Job has verified the folder since replicas last
                            loaded it successfully.
                          type: integer
                        finishedAt:
                          format: date-time
                          type: string
                          description: When the last attempt succeeded. Unset while an attempt is running.
                          maxLength: 32768
                      required:
                      - attempts
                      type: object
                      description: The attempts to repair the folder. Set once a replica has found a checksum
                        mismatch in it.
                    scratchBytes:
                      type: integer
                      description: The scratch disk space that the folder's Job requests. Set once a Job
                        has found that it needs more.
                  required:
                  - uri
                  - state
                  type: object
                type: array
                description: 'The state of the verified, unsliced copies that replicas need: of the checkpoint,
                  and of the draft model.'
                maxItems: 1024
              revision:
                type: string
                description: The revision that is serving or being rolled out. A revision is a digest
                  of everything that goes into a replica's pod.
                maxLength: 32768
              readyRevision:
                type: string
                description: 'The last good revision: the newest one that has had a ready replica.'
                maxLength: 32768
              maxLength:
                type: integer
                description: The maximum context length in tokens, as reported by a replica of `readyRevision`.
              restart:
                type: string
                description: The last value of the annotation `shardlift.dev/restart` that the operator
                  has acted on.
                maxLength: 32768
              selector:
                type: string
                description: A label selector that matches one pod of each replica, for the scale subresource.
                maxLength: 32768
              schedule:
                properties:
                  minReplicas:
                    description: The highest `minReplicas` of the windows that are open or about to open.
                      0 if there is no such window.
                    type: integer
                  leadSeconds:
                    description: How many seconds before a window opens its replicas are started.
                    type: integer
                  nextWindowTime:
                    description: When the next window opens.
                    format: date-time
                    type: string
                    maxLength: 32768
                required:
                - minReplicas
                - leadSeconds
                - nextWindowTime
                type: object
                description: The current state of `scaling.schedules`.
              desiredReplicas:
                type: integer
                description: The number of replicas that should run.
              replicas:
                default: 0
                description: The number of replicas that exist, whether starting or ready.
                type: integer
              readyReplicas:
                default: 0
                description: The number of replicas that are ready to answer requests.
                type: integer
              updatedReplicas:
                default: 0
                description: The number of ready replicas that run `revision`.
                type: integer
              unansweredSince:
                format: date-time
                type: string
                description: The time since which at least one replica has been desired and none has been
                  ready.
                maxLength: 32768
              transfer:
                properties:
                  bytesDone:
                    description: The bytes that have been streamed and verified so far.
                    type: integer
                  bytesTotal:
                    description: The total bytes to stream.
                    type: integer
                required:
                - bytesDone
                - bytesTotal
                type: object
                description: The progress of streaming weights to the replicas that are starting.
              lastScaling:
                properties:
                  time:
                    description: When the replica count was changed.
                    format: date-time
                    type: string
                    maxLength: 32768
                  fromReplicas:
                    description: The replica count before the change.
                    type: integer
                  toReplicas:
                    description: The replica count after the change.
                    type: integer
                  reason:
                    description: The reason for the change, as one word.
                    type: string
                    maxLength: 32768
                  message:
                    description: The figures that led to the change.
                    type: string
                    maxLength: 32768
                required:
                - time
                - fromReplicas
                - toReplicas
                - reason
                - message
                type: object
                description: The last change of the replica count.
              lastStart:
                properties:
                  pod:
                    description: The pod whose start was measured.
                    type: string
                    maxLength: 32768
                  time:
                    description: When the replica became ready.
                    format: date-time
                    type: string
                    maxLength: 32768
                  kind:
                    default: Cold
                    description: 'How the replica started: in a new pod (Cold), as a new engine in a pool''s
                      pod (Warm), or by waking an engine that was asleep in a pool''s pod (Parked).'
                    enum:
                    - Cold
                    - Warm
                    - Parked
                    type: string
                  totalSeconds:
                    description: The time from the pod's creation, or from its assignment in a pool, until
                      the replica was ready.
                    type: number
                  phases:
                    additionalProperties:
                      type: number
                    description: The seconds spent in each phase of the start. The `transfer` phase overlaps
                      the others.
                    type: object
                    maxProperties: 1024
                  compileCache:
                    enum:
                    - Hit
                    - Miss
                    type: string
                    description: Whether vLLM loaded its compiled model from the cache (Hit) or had to
                      compile it. Unset if it did neither.
                  speedUpsLeftOut:
                    items:
                      type: string
                      maxLength: 32768
                    type: array
                    description: The start-up speed-ups that were not applied to this engine, each with
                      the cause.
                    maxItems: 1024
                  workers:
                    enum:
                    - Forked
                    - Spawned
                    - Ray
                    type: string
                    description: How vLLM's worker processes were started. Forked workers need not import
                      vLLM again.
                  whySpawned:
                    type: string
                    description: Why the workers could not be forked.
                    maxLength: 32768
                  whyNotWoken:
                    type: string
                    description: Why a pool's pod started a new engine, although it had a parked one for
                      this model.
                    maxLength: 32768
                  bytesFromCache:
                    type: integer
                    description: The bytes that the pod read from the node cache. Set only with `loader.cache`.
                  bytesFromStore:
                    type: integer
                    description: The bytes that the pod read from the store. Set only with `loader.cache`.
                required:
                - pod
                - time
                - totalSeconds
                - phases
                type: object
                description: The timings of the most recent replica start.
              lastHang:
                properties:
                  pod:
                    description: The pod that stopped answering.
                    type: string
                    maxLength: 32768
                  time:
                    description: When the hang was detected.
                    format: date-time
                    type: string
                    maxLength: 32768
                  reason:
                    description: EngineHung if vLLM was terminated because of the hang, or PodUnresponsive
                      if the pod only became unready.
                    type: string
                    maxLength: 32768
                  message:
                    description: What was observed, and what to do about it.
                    type: string
                    maxLength: 32768
                required:
                - pod
                - time
                - reason
                - message
                type: object
                description: The most recent hang of a replica.
              gate:
                properties:
                  inputs:
                    description: A digest of the revision and the gate settings that were evaluated.
                    type: string
                    maxLength: 32768
                  passed:
                    description: Whether the candidate replica met the thresholds.
                    type: boolean
                  message:
                    description: How the scores compare with the thresholds.
                    type: string
                    maxLength: 32768
                  scores:
                    description: The candidate replica's scores.
                    items:
                      properties:
                        task:
                          description: The task or task group that was scored.
                          type: string
                          maxLength: 32768
                        metric:
                          description: The metric, followed by a comma and the filter if the task has
                            one.
                          type: string
                          maxLength: 32768
                        value:
                          description: The score.
                          type: number
                        stderr:
                          type: number
                          description: The standard error of the score.
                      required:
                      - task
                      - metric
                      - value
                      type: object
                    type: array
                    maxItems: 1024
                required:
                - inputs
                - passed
                - message
                type: object
                description: The result of the most recent `rollout.gate` evaluation.
            type: object
            default: {}
            description: The state of the model's shards and replicas.
          spec:
            properties:
              model:
                properties:
                  source:
                    description: 'The location of a checkpoint, or of an artifact that `shardlift preprocess`
                      has made: `hf://owner/name`, `s3://bucket/path`, `gs://bucket/path`, `az://container/path`,
                      `pvc://claim/path`, or `store://path` for a path in this namespace''s folder of
                      the store.'
                    maxLength: 1024
                    type: string
                  revision:
                    maxLength: 255
                    minLength: 1
                    type: string
                    description: A branch, tag or commit of an `hf://` source. It is resolved to a commit
                      once, and that commit is served.
                  servedName:
                    maxLength: 253
                    pattern: ^[A-Za-z0-9][-A-Za-z0-9_./:]*$
                    type: string
                    description: The model name that clients send in requests. By default this resource's
                      name.
                  task:
                    default: Generate
                    description: The kind of request that the model serves, such as text generation or
                      embedding.
                    enum:
                    - Generate
                    - Embed
                    - Rerank
                    - Classify
                    - Transcribe
                    type: string
                  dtype:
                    default: auto
                    description: The data type of the weights. `auto` follows the checkpoint.
                    enum:
                    - auto
                    - float16
                    - bfloat16
                    - float32
                    type: string
                  maxLength:
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    description: The maximum number of tokens in a request, prompt and answer together
                      (vLLM's `--max-model-len`). By default the model's own limit.
                  trustRemoteCode:
                    default: false
                    description: Whether Python code that comes with the checkpoint may run.
                    type: boolean
                  secretRef:
                    properties:
                      name:
                        description: The name of the object, which must be in the same namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                    description: A Secret with credentials for the source, in `HF_*`, `AWS_*`, `GOOGLE_*`
                      or `AZURE_*` keys. They are not used for the store.
                  adapters:
                    description: LoRA adapters to serve with the model. As long as there is at least one,
                      changes to this list restart no replica.
                    items:
                      properties:
                        name:
                          description: The model name that clients send to use this adapter.
                          maxLength: 253
                          pattern: ^[A-Za-z0-9][-A-Za-z0-9_./:]*$
                          type: string
                        source:
                          description: The location of the LoRA adapter, in any form that `model.source`
                            accepts.
                          maxLength: 1024
                          type: string
                      required:
                      - name
                      - source
                      type: object
                      x-kubernetes-validations:
                      - message: source must look like hf://owner/name or s3://bucket/path or gs://bucket/path
                          or az://container/path or pvc://claim/path or store://path
                        rule: self.source.matches(r'^(hf://[-\w.]+(/[-\w.]+)?/?|s3://[-\w.]+(/[^\x00-\x1f]*)?|gs://[-\w.]+(/[^\x00-\x1f]*)?|az://[-a-z0-9]+(/[^\x00-\x1f]*)?|pvc://[a-z0-9]([-a-z0-9.]*[a-z0-9])?(/[^\x00-\x1f]*)?|store://[^/\x00-\x1f][^\x00-\x1f]*)$')
                      - message: 'source must not hold a . or .. segment: give the path in full'
                        rule: '!self.source.matches(r''/\.\.?(/|$)'')'
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  draft:
                    properties:
                      source:
                        description: The location of the draft model, in any form that `model.source`
                          accepts.
                        maxLength: 1024
                        type: string
                    required:
                    - source
                    type: object
                    x-kubernetes-validations:
                    - message: source must look like hf://owner/name or s3://bucket/path or gs://bucket/path
                        or az://container/path or pvc://claim/path or store://path
                      rule: self.source.matches(r'^(hf://[-\w.]+(/[-\w.]+)?/?|s3://[-\w.]+(/[^\x00-\x1f]*)?|gs://[-\w.]+(/[^\x00-\x1f]*)?|az://[-a-z0-9]+(/[^\x00-\x1f]*)?|pvc://[a-z0-9]([-a-z0-9.]*[a-z0-9])?(/[^\x00-\x1f]*)?|store://[^/\x00-\x1f][^\x00-\x1f]*)$')
                    - message: 'source must not hold a . or .. segment: give the path in full'
                      rule: '!self.source.matches(r''/\.\.?(/|$)'')'
                    description: A draft model for speculative decoding. Give the other settings of `--speculative-config`
                      in `engine.args`.
                required:
                - source
                type: object
                x-kubernetes-validations:
                - message: source must look like hf://owner/name or s3://bucket/path or gs://bucket/path
                    or az://container/path or pvc://claim/path or store://path
                  rule: self.source.matches(r'^(hf://[-\w.]+(/[-\w.]+)?/?|s3://[-\w.]+(/[^\x00-\x1f]*)?|gs://[-\w.]+(/[^\x00-\x1f]*)?|az://[-a-z0-9]+(/[^\x00-\x1f]*)?|pvc://[a-z0-9]([-a-z0-9.]*[a-z0-9])?(/[^\x00-\x1f]*)?|store://[^/\x00-\x1f][^\x00-\x1f]*)$')
                - message: 'source must not hold a . or .. segment: give the path in full'
                  rule: '!self.source.matches(r''/\.\.?(/|$)'')'
                - message: 'revision applies only to hf:// sources: remove it'
                  rule: '!has(self.revision) || self.source.startsWith(''hf://'')'
                description: The model to serve.
              parallelism:
                properties:
                  tensor:
                    default: 1
                    description: 'The tensor-parallel degree: the number of GPUs over which each layer
                      is split.'
                    maximum: 256
                    minimum: 1
                    type: integer
                  pipeline:
                    default: 1
                    description: The number of pipeline-parallel stages.
                    maximum: 256
                    minimum: 1
                    type: integer
                  context:
                    default: 1
                    description: vLLM's prefill context-parallel size.
                    maximum: 256
                    minimum: 1
                    type: integer
                  nodes:
                    default: 1
                    description: The number of pods in one replica. The replica's GPUs (tensor x pipeline
                      x context) are divided evenly among them.
                    maximum: 256
                    minimum: 1
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: 'a replica''s GPUs (tensor x pipeline x context) must divide evenly over its
                    nodes: change nodes or a degree'
                  rule: (self.tensor * self.pipeline * self.context) % self.nodes == 0
                default:
                  tensor: 1
                  pipeline: 1
                  context: 1
                  nodes: 1
                description: How one replica is spread over GPUs.
              preprocess:
                properties:
                  enabled:
                    default: true
                    description: Whether the checkpoint is sliced into shards. When false, each replica
                      loads the source as it is.
                    type: boolean
                  tensorParallelDegrees:
                    description: Further tensor-parallel degrees for which shards are made in advance.
                      Serving does not wait for them.
                    items:
                      maximum: 256
                      minimum: 1
                      type: integer
                    maxItems: 8
                    type: array
                  compress:
                    default: true
                    description: Whether new shards and copies are stored compressed, without loss. What
                      is already stored is served as it is.
                    type: boolean
                  resources:
                    properties:
                      requests:
                        additionalProperties:
                          maxLength: 32
                          minimum: 0
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                          x-kubernetes-int-or-string: true
                        description: The container's resource requests.
                        maxProperties: 16
                        type: object
                        x-kubernetes-validations:
                        - message: a resource must be cpu, memory, ephemeral-storage, hugepages-SIZE or
                            a name with a domain, such as rdma/hca
                          messageExpression: '"''%s'': a resource must be cpu, memory, ephemeral-storage,
                            hugepages-SIZE or a name with a domain, such as rdma/hca".replace(''%s'',
                            self.filter(key, !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                            1)'
                          rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                      limits:
                        additionalProperties:
                          maxLength: 32
                          minimum: 0
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                          x-kubernetes-int-or-string: true
                        description: The container's resource limits.
                        maxProperties: 16
                        type: object
                        x-kubernetes-validations:
                        - message: a resource must be cpu, memory, ephemeral-storage, hugepages-SIZE or
                            a name with a domain, such as rdma/hca
                          messageExpression: '"''%s'': a resource must be cpu, memory, ephemeral-storage,
                            hugepages-SIZE or a name with a domain, such as rdma/hca".replace(''%s'',
                            self.filter(key, !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                            1)'
                          rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                    type: object
                    default: {}
                    description: The resource requests and limits of the preprocess Job's `slicer` container.
                  scratch:
                    maxLength: 32
                    minimum: 0
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                    x-kubernetes-int-or-string: true
                    description: The scratch disk space that a preprocess Job requests. By default 256Mi,
                      or more if the source is not safetensors or vLLM computes large tensors while it
                      loads.
                  scratchClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: A StorageClass that provides each Job's scratch disk. By default the
                      node's disk is used.
                  nodeSelector:
                    additionalProperties:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: a label's value must be up to 63 letters, digits, -, _ and ., and begin
                          and end with a letter or digit
                        rule: self.matches(r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                    description: The node selector of the inspect and preprocess Jobs.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: a label's key must be up to 63 letters, digits, -, _ and ., and begin and
                        end with a letter or digit. It may have a prefix such as example.com/
                      messageExpression: '"''%s'': a label''s key must be up to 63 letters, digits, -,
                        _ and ., and begin and end with a letter or digit. It may have a prefix such as
                        example.com/".replace(''%s'', self.filter(key, !(key.indexOf(''/'') <= 253 &&
                        size(key) <= 317 && key.matches(r''^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                        1)'
                      rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                type: object
                default: {}
                description: How the checkpoint is sliced into shards, one file for each rank, before
                  it is served.
              gpu:
                properties:
                  enabled:
                    default: true
                    description: Whether pods request GPUs.
                    type: boolean
                  resource:
                    default: nvidia.com/gpu
                    description: The extended resource that pods request. One unit is one GPU, time slice,
                      MPS share or MIG device.
                    maxLength: 253
                    pattern: ^[-a-z0-9.]+/[-A-Za-z0-9_.+]+$
                    type: string
                  fraction:
                    default: 1.0
                    description: The fraction of a device's memory that one replica may use.
                    exclusiveMinimum: true
                    maximum: 1
                    type: number
                    minimum: 0
                  memory:
                    maxLength: 32
                    minimum: 0
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                    x-kubernetes-int-or-string: true
                    description: The memory of one device, which is used to check that the model fits.
                      By default it is read from the nodes' labels.
                  checkFit:
                    default: true
                    description: When false, a model is started even if it is estimated not to fit in
                      the device's memory.
                    type: boolean
                  claimTemplateName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: A ResourceClaimTemplate (Dynamic Resource Allocation) that requests all
                      the GPUs of one pod. It is used instead of `resource`.
                type: object
                x-kubernetes-validations:
                - message: 'claimTemplateName asks for GPUs: remove it, or set enabled: true'
                  rule: self.enabled || !has(self.claimTemplateName)
                default:
                  enabled: true
                  resource: nvidia.com/gpu
                  fraction: 1.0
                  checkFit: true
                description: The GPUs that replicas request.
              engine:
                properties:
                  image:
                    maxLength: 512
                    pattern: ^\S+$
                    type: string
                    description: The container image, which holds an unmodified vLLM. By default the chart's
                      `engine.image`.
                  env:
                    description: Additional environment variables for the engine container.
                    items:
                      properties:
                        name:
                          description: The variable's name.
                          maxLength: 253
                          pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                          type: string
                        value:
                          maxLength: 8192
                          type: string
                          description: The variable's value. It is taken literally, so `$(NAME)` is not
                            expanded.
                        valueFrom:
                          properties:
                            secretKeyRef:
                              properties:
                                name:
                                  description: The name of the object, which must be in the same namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                key:
                                  description: The key of the entry that holds the value.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                              description: The Secret entry that holds the value.
                            configMapKeyRef:
                              properties:
                                name:
                                  description: The name of the object, which must be in the same namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                key:
                                  description: The key of the entry that holds the value.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                              description: The ConfigMap entry that holds the value.
                          type: object
                          x-kubernetes-validations:
                          - message: set exactly one of secretKeyRef and configMapKeyRef
                            rule: has(self.secretKeyRef) != has(self.configMapKeyRef)
                          description: A Secret or ConfigMap to read the value from, instead of `value`.
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set value or valueFrom, not both
                        rule: '!(has(self.value) && has(self.valueFrom))'
                      - message: 'the operator sets the SHARDLIFT_ variables: remove this one'
                        rule: '!self.name.startsWith(''SHARDLIFT_'')'
                    maxItems: 64
                    type: array
                  resources:
                    properties:
                      requests:
                        additionalProperties:
                          maxLength: 32
                          minimum: 0
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                          x-kubernetes-int-or-string: true
                        description: The container's resource requests.
                        maxProperties: 16
                        type: object
                        x-kubernetes-validations:
                        - message: a resource must be cpu, memory, ephemeral-storage, hugepages-SIZE or
                            a name with a domain, such as rdma/hca
                          messageExpression: '"''%s'': a resource must be cpu, memory, ephemeral-storage,
                            hugepages-SIZE or a name with a domain, such as rdma/hca".replace(''%s'',
                            self.filter(key, !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                            1)'
                          rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                      limits:
                        additionalProperties:
                          maxLength: 32
                          minimum: 0
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                          x-kubernetes-int-or-string: true
                        description: The container's resource limits.
                        maxProperties: 16
                        type: object
                        x-kubernetes-validations:
                        - message: a resource must be cpu, memory, ephemeral-storage, hugepages-SIZE or
                            a name with a domain, such as rdma/hca
                          messageExpression: '"''%s'': a resource must be cpu, memory, ephemeral-storage,
                            hugepages-SIZE or a name with a domain, such as rdma/hca".replace(''%s'',
                            self.filter(key, !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                            1)'
                          rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                    type: object
                    default: {}
                    description: The engine container's resource requests and limits, apart from GPUs.
                      The default requests grow with the pod's number of GPUs and the size of its weights.
                  apiKeySecretRef:
                    properties:
                      name:
                        description: The name of the object, which must be in the same namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      key:
                        description: The key of the entry that holds the value.
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: The Secret entry that holds the API key that clients must send.
                  volumeMounts:
                    description: Mounts of volumes from `pod.volumes` in the engine container.
                    items:
                      properties:
                        name:
                          description: The name of a volume in `pod.volumes`.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        mountPath:
                          description: The path in the container at which the volume is mounted.
                          maxLength: 255
                          pattern: ^/\.?[^/.:][^/:]*(/\.?[^/.:][^/:]*)*/?$
                          type: string
                        subPath:
                          maxLength: 255
                          pattern: ^\.?[^/.:][^/:]*(/\.?[^/.:][^/:]*)*/?$
                          type: string
                          description: A file or folder within the volume to mount, instead of the whole
                            volume.
                        readOnly:
                          type: boolean
                          description: Whether the mount is read-only.
                      required:
                      - name
                      - mountPath
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-validations:
                    - message: 'two entries have this mountPath: change or remove one'
                      messageExpression: '"''%s'': two entries have this mountPath: change or remove one".replace(''%s'',
                        self.filter(entry, !(self.exists_one(other, other.mountPath == entry.mountPath)))[0].mountPath,
                        1)'
                      rule: self.all(entry, self.exists_one(other, other.mountPath == entry.mountPath))
                    - message: '/shardlift is the operator''s: mount it elsewhere'
                      messageExpression: '"''%s'': /shardlift is the operator''s: mount it elsewhere".replace(''%s'',
                        self.filter(entry, !(!entry.mountPath.matches(r''^(/shardlift(/.*)?)$'')))[0].mountPath,
                        1)'
                      rule: self.all(entry, !entry.mountPath.matches(r'^(/shardlift(/.*)?)$'))
                    - message: 'the engine already has a volume of its own there: remove this mount'
                      messageExpression: '"''%s'': the engine already has a volume of its own there: remove
                        this mount".replace(''%s'', self.filter(entry, !(!entry.mountPath.matches(r''^(/(tmp|dev/shm)/?)$'')))[0].mountPath,
                        1)'
                      rule: self.all(entry, !entry.mountPath.matches(r'^(/(tmp|dev/shm)/?)$'))
                  capabilities:
                    description: 'Linux capabilities to add, such as IPC_LOCK for RDMA. They take effect
                      only with `pod.securityContext.runAsUser: 0`, and violate the `restricted` Pod Security
                      level.'
                    items:
                      maxLength: 32
                      pattern: ^[A-Z][A-Z_]*$
                      type: string
                      x-kubernetes-validations:
                      - message: write a capability without CAP_, as in IPC_LOCK
                        rule: '!self.startsWith(''CAP_'')'
                    maxItems: 16
                    type: array
                  executor:
                    enum:
                    - Native
                    - Ray
                    type: string
                    description: 'How vLLM runs its workers: as its own processes (Native) or through
                      Ray. By default Native on one node, and Ray across nodes.'
                  args:
                    description: Additional arguments for `vllm serve`. A flag that has a field of its
                      own, such as `--dtype`, is refused.
                    items:
                      maxLength: 2048
                      type: string
                    maxItems: 64
                    type: array
                  fastStart:
                    default: true
                    description: When false, vLLM is started without the speed-ups that depend on its
                      private APIs.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: 'engine.args must not hold --tensor-parallel-size: set parallelism.tensor instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(-tp|--tensor[-_]p[-_a-z]*)(=|$|
                    )''))'
                - message: 'engine.args must not hold --pipeline-parallel-size: set parallelism.pipeline
                    instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(-pp|--pipeline[-_a-z]*)(=|$|
                    )''))'
                - message: 'engine.args must not hold --prefill-context-parallel-size: set parallelism.context
                    instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(-pcp|--prefill[-_]context[-_a-z]*)(=|$|
                    )''))'
                - message: 'engine.args must not hold --data-parallel-size: set scaling.minReplicas instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(-dp|--data[-_]parallel[-_]size)(=|$|
                    )''))'
                - message: 'engine.args must not hold --nnodes or --node-rank: set parallelism.nodes instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(-n|--nnodes|--node[-_]rank)(=|$|
                    )''))'
                - message: 'engine.args must not hold --distributed-executor-backend: set engine.executor
                    instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(--distributed[-_]e[-_a-z]*)(=|$|
                    )''))'
                - message: 'engine.args must not hold --model or --load-format: set model.source instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(--model|--load[-_]f[a-z]*)(=|$|
                    )''))'
                - message: 'engine.args must not hold --revision: set model.revision instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(--revision)(=|$| )''))'
                - message: 'engine.args must not hold --served-model-name: set model.servedName instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(--served[-_a-z]*)(=|$|
                    )''))'
                - message: 'engine.args must not hold --dtype: set model.dtype instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(--dtype)(=|$| )''))'
                - message: 'engine.args must not hold --max-model-len: set model.maxLength instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(--max[-_]model[-_a-z]*)(=|$|
                    )''))'
                - message: 'engine.args must not hold --trust-remote-code: set model.trustRemoteCode instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(--trust[-_]rem[-_a-z]*)(=|$|
                    )''))'
                - message: 'engine.args must not hold --lora-modules: set model.adapters instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(--lora[-_]modules)(=|$|
                    )''))'
                - message: 'engine.args must not hold --api-key: set engine.apiKeySecretRef instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(--api[-_]key)(=|$| )''))'
                - message: 'engine.args must not hold --hf-token: set model.secretRef instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(--hf[-_]token)(=|$| )''))'
                - message: 'engine.args must not hold --host or --port or --uds or --headless or --grpc:
                    reach the engine through its Service instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(--host|--port|--uds|--headless|--grpc)(=|$|
                    )''))'
                - message: 'engine.args must not hold --config: list the file''s settings as arguments
                    instead'
                  rule: '!has(self.args) || self.args.all(arg, !arg.matches(r''^(--config)(=|$| )''))'
                default:
                  resources: {}
                  fastStart: true
                description: The vLLM container.
              loader:
                properties:
                  bufferSize:
                    default: 1Gi
                    description: The size of the memory buffer through which weights are streamed to vLLM.
                    maxLength: 32
                    minimum: 0
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                    x-kubernetes-int-or-string: true
                  resources:
                    properties:
                      requests:
                        additionalProperties:
                          maxLength: 32
                          minimum: 0
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                          x-kubernetes-int-or-string: true
                        description: The container's resource requests.
                        maxProperties: 16
                        type: object
                        x-kubernetes-validations:
                        - message: a resource must be cpu, memory, ephemeral-storage, hugepages-SIZE or
                            a name with a domain, such as rdma/hca
                          messageExpression: '"''%s'': a resource must be cpu, memory, ephemeral-storage,
                            hugepages-SIZE or a name with a domain, such as rdma/hca".replace(''%s'',
                            self.filter(key, !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                            1)'
                          rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                      limits:
                        additionalProperties:
                          maxLength: 32
                          minimum: 0
                          pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                          x-kubernetes-int-or-string: true
                        description: The container's resource limits.
                        maxProperties: 16
                        type: object
                        x-kubernetes-validations:
                        - message: a resource must be cpu, memory, ephemeral-storage, hugepages-SIZE or
                            a name with a domain, such as rdma/hca
                          messageExpression: '"''%s'': a resource must be cpu, memory, ephemeral-storage,
                            hugepages-SIZE or a name with a domain, such as rdma/hca".replace(''%s'',
                            self.filter(key, !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                            1)'
                          rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                    type: object
                    default: {}
                    description: The loader container's resource requests and limits. Its memory must
                      cover `bufferSize`.
                  cache:
                    properties:
                      volume:
                        description: The name of the volume in `pod.volumes` that holds the cache. It
                          must be a `hostPath`, `persistentVolumeClaim` or `csi` volume that the pod's
                          user may write to. Only the loader mounts it.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      size:
                        description: The maximum size of the cache, in total for all deployments that
                          share the volume.
                        maxLength: 32
                        minimum: 0
                        pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                        x-kubernetes-int-or-string: true
                    required:
                    - volume
                    - size
                    type: object
                    x-kubernetes-validations:
                    - message: 'size must be at least 64Mi: give it a unit, as in 500Gi'
                      rule: quantity(string(self.size)).compareTo(quantity('64Mi')) >= 0
                    description: 'The node cache: a volume that keeps verified chunks of the weights,
                      so that later starts need not download them.'
                type: object
                x-kubernetes-validations:
                - message: bufferSize must be at least 64Mi
                  rule: quantity(string(self.bufferSize)).compareTo(quantity('64Mi')) >= 0
                default:
                  bufferSize: 1Gi
                  resources: {}
                description: The loader container, which streams the weights from the store to vLLM.
              scaling:
                properties:
                  minReplicas:
                    default: 1
                    description: The minimum number of replicas. With 0, an idle model releases its GPUs,
                      and the next request starts it again. `kubectl scale` sets this field.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  maxReplicas:
                    maximum: 10000
                    minimum: 1
                    type: integer
                    description: The maximum number of replicas. By default it equals the minimum that
                      applies at the time, including `schedules`, and is at least 1.
                  targetRequests:
                    default: 16
                    description: The number of running and waiting requests per replica that the autoscaler
                      aims for.
                    maximum: 100000
                    minimum: 1
                    type: integer
                  scaleDownDelaySeconds:
                    default: 60
                    description: How long the load must stay low before replicas are removed. Slow starts
                      and bursty traffic lengthen the wait.
                    maximum: 604800
                    minimum: 0
                    type: integer
                  idleSeconds:
                    default: 300
                    description: 'With `minReplicas: 0`, how long there must be no request before the
                      last replica is removed.'
                    maximum: 604800
                    minimum: 0
                    type: integer
                  wakeTimeoutSeconds:
                    default: 600
                    description: How long a request is held at zero replicas before it gets a 503.
                    maximum: 604800
                    minimum: 1
                    type: integer
                  schedules:
                    description: Recurring time windows in which `minReplicas` is raised. Where windows
                      overlap, the highest minimum applies.
                    items:
                      properties:
                        cron:
                          description: A cron expression for when the window opens, such as `0 8 * * MON-FRI`.
                            Replicas are started ahead of that time.
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - message: must be a minute, hour, day, month and weekday that occur, with ranges
                              that run upwards, such as '0 8 * * MON-FRI'
                            rule: self.matches(r'^\s*(@hourly|@daily|@weekly|@monthly|@yearly|(?i:([*]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[0-9]+)?(,([*]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[0-9]+)?)*\s+([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[0-9]+)?(,([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[0-9]+)?)*\s+([*]|(0?[1-9]|[12][0-9]|3[01]|LW?)(-(0?[1-9]|[12][0-9]|3[01]|LW?))?)(/[0-9]+)?(,([*]|(0?[1-9]|[12][0-9]|3[01]|LW?)(-(0?[1-9]|[12][0-9]|3[01]|LW?))?)(/[0-9]+)?)*\s+([*]|(0?[1-9]|1[0-2]|[A-Z]{3})(-(0?[1-9]|1[0-2]|[A-Z]{3}))?)(/[0-9]+)?(,([*]|(0?[1-9]|1[0-2]|[A-Z]{3})(-(0?[1-9]|1[0-2]|[A-Z]{3}))?)(/[0-9]+)?)*\s+([*]|([0-7]L|(0?[0-7]|[A-Z]{3})(#[1-5])?)(-([0-7]L|(0?[0-7]|[A-Z]{3})(#[1-5])?))?)(/[0-9]+)?(,([*]|([0-7]L|(0?[0-7]|[A-Z]{3})(#[1-5])?)(-([0-7]L|(0?[0-7]|[A-Z]{3})(#[1-5])?))?)(/[0-9]+)?)*))\s*$')
                        durationMinutes:
                          description: How long the window stays open.
                          maximum: 44640
                          minimum: 1
                          type: integer
                        timeZone:
                          default: UTC
                          description: The IANA time zone in which `cron` is read, such as `Europe/Berlin`.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be a name from the IANA time zone database, such as Europe/Berlin
                            rule: self.matches('^[A-Z]') && self != 'Local' && timestamp(0).getHours(self)
                              >= 0
                        minReplicas:
                          description: The minimum number of replicas while the window is open.
                          maximum: 10000
                          minimum: 1
                          type: integer
                      required:
                      - cron
                      - durationMinutes
                      - minReplicas
                      type: object
                    maxItems: 16
                    type: array
                type: object
                x-kubernetes-validations:
                - message: maxReplicas must be at least minReplicas
                  rule: '!has(self.maxReplicas) || self.maxReplicas >= self.minReplicas'
                - message: maxReplicas must be at least every schedule's minReplicas
                  rule: '!has(self.maxReplicas) || !has(self.schedules) || self.schedules.all(each, each.minReplicas
                    <= self.maxReplicas)'
                default:
                  minReplicas: 1
                  targetRequests: 16
                  scaleDownDelaySeconds: 60
                  idleSeconds: 300
                  wakeTimeoutSeconds: 600
                description: The number of replicas, and how it is autoscaled.
              routing:
                properties:
                  policy:
                    default: Service
                    description: How requests are distributed over the replicas. Service leaves it to
                      the Kubernetes Service. With the other policies, requests wait in a router until
                      a replica can start them.
                    enum:
                    - Service
                    - LeastLoaded
                    - PrefixAware
                    type: string
                type: object
                default: {}
                description: How requests reach the replicas.
              service:
                properties:
                  type:
                    default: ClusterIP
                    description: The type of the Service. NodePort and LoadBalancer expose it outside
                      the cluster, so also require an API key with them.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                  annotations:
                    additionalProperties:
                      maxLength: 8192
                      type: string
                    description: Annotations to add to the Service, for example to configure a cloud's
                      load balancer.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: an annotation's key must be up to 63 letters, digits, -, _ and ., and begin
                        and end with a letter or digit. It may have a prefix such as example.com/
                      messageExpression: '"''%s'': an annotation''s key must be up to 63 letters, digits,
                        -, _ and ., and begin and end with a letter or digit. It may have a prefix such
                        as example.com/".replace(''%s'', self.filter(key, !(key.indexOf(''/'') <= 253
                        && size(key) <= 317 && key.matches(r''^((?i:([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?))$'')))[0],
                        1)'
                      rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^((?i:([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?))$'))
                    - message: 'a Service may be given 8 KiB of annotations: shorten these'
                      rule: '[self.map(key, size(key) + size(bytes(self[key])))].map(terms, terms.sum())[0]
                        <= 8192'
                    - message: 'the operator sets the shardlift.dev/ annotations: remove this one'
                      messageExpression: '"''%s'': the operator sets the shardlift.dev/ annotations: remove
                        this one".replace(''%s'', self.filter(entry, !(!entry.startsWith(''shardlift.dev/'')))[0],
                        1)'
                      rule: self.all(entry, !entry.startsWith('shardlift.dev/'))
                  deregistrationSeconds:
                    maximum: 3600
                    minimum: 0
                    type: integer
                    description: How long a terminating pod still accepts requests, so that load balancers
                      have time to remove it. By default 5, or 60 for a LoadBalancer.
                type: object
                default: {}
                description: The Service that clients call.
              rollout:
                properties:
                  maxSurge:
                    default: 1
                    description: The maximum number of extra replicas during an update. With 0, old replicas
                      are removed one at a time before their replacements start.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  maxUnavailable:
                    default: 0
                    description: The maximum number of replicas that may be unavailable during an update.
                      If `maxSurge` is 0, a value of 0 counts as 1.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  drainSeconds:
                    default: 120
                    description: How long a replica that is being removed may take to finish its requests.
                    maximum: 604800
                    minimum: 0
                    type: integer
                  gate:
                    description: An evaluation that a new spec must pass before it serves clients. It
                      runs against one candidate replica.
                    properties:
                      tasks:
                        description: 'The tasks to run: those of lm-evaluation-harness, such as `mmlu`
                          and `gsm8k`, or your own from `taskFiles`.'
                        items:
                          maxLength: 128
                          pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.:+=@]*$
                          type: string
                        maxItems: 32
                        minItems: 1
                        type: array
                      taskFiles:
                        properties:
                          configMapRef:
                            properties:
                              name:
                                description: The name of the object, which must be in the same namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                            required:
                            - name
                            type: object
                            description: A ConfigMap that holds the files, with each file's name as its
                              key.
                          source:
                            maxLength: 1024
                            type: string
                            description: A folder, as `store://path`, for files that are too large for
                              a ConfigMap. It may be combined with `configMapRef`.
                        type: object
                        x-kubernetes-validations:
                        - message: source must look like store://path
                          rule: '!has(self.source) || self.source.matches(r''^(store://[^/\x00-\x1f][^\x00-\x1f]*)$'')'
                        - message: 'source must not hold a . or .. segment: give the path in full'
                          rule: '!has(self.source) || !self.source.matches(r''/\.\.?(/|$)'')'
                        description: The YAML files that define your own tasks, together with their data
                          files.
                      endpoint:
                        default: Completions
                        description: The OpenAI endpoint to call. Chat applies the model's chat template,
                          and suits only tasks that generate text.
                        enum:
                        - Completions
                        - Chat
                        type: string
                      limit:
                        minimum: 1
                        type: integer
                        description: The maximum number of examples to evaluate from each task.
                      fewShot:
                        maximum: 256
                        minimum: 0
                        type: integer
                        description: The number of solved examples in each prompt. By default the task's
                          own number.
                      parallelism:
                        default: 32
                        description: The number of requests in flight, summed over all replicas.
                        maximum: 4096
                        minimum: 1
                        type: integer
                      temperature:
                        maximum: 2
                        minimum: 0
                        type: number
                        description: The sampling temperature for tasks that generate text. By default
                          the task's own.
                      topP:
                        exclusiveMinimum: true
                        maximum: 1
                        type: number
                        description: The `top_p` sampling parameter for tasks that generate text. By default
                          the task's own.
                        minimum: 0
                      thresholds:
                        description: Limits on the scores. The evaluation passes if all of them are met.
                        items:
                          properties:
                            task:
                              description: The task or task group whose score is checked. It may be a
                                member of a group in `tasks`.
                              maxLength: 128
                              pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.:+=@]*$
                              type: string
                            metric:
                              description: The metric to check, such as `acc`. The threshold applies to
                                all of the task's filters, unless one is named after a comma, as in `exact_match,strict-match`.
                              maxLength: 128
                              minLength: 1
                              type: string
                            min:
                              type: number
                              description: The lowest score that passes.
                            max:
                              type: number
                              description: The highest score that passes, for metrics such as perplexity.
                          required:
                          - task
                          - metric
                          type: object
                          x-kubernetes-validations:
                          - message: a threshold needs min, max or both
                            rule: has(self.min) || has(self.max)
                        maxItems: 16
                        type: array
                      env:
                        description: Environment variables for lm-evaluation-harness, such as HF_TOKEN
                          for a gated data set or HF_ENDPOINT for a mirror.
                        items:
                          properties:
                            name:
                              description: The variable's name.
                              maxLength: 253
                              pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                              type: string
                            value:
                              maxLength: 8192
                              type: string
                              description: The variable's value. It is taken literally, so `$(NAME)` is
                                not expanded.
                            valueFrom:
                              properties:
                                secretKeyRef:
                                  properties:
                                    name:
                                      description: The name of the object, which must be in the same namespace.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      type: string
                                    key:
                                      description: The key of the entry that holds the value.
                                      maxLength: 253
                                      pattern: ^[-._a-zA-Z0-9]+$
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                                  description: The Secret entry that holds the value.
                                configMapKeyRef:
                                  properties:
                                    name:
                                      description: The name of the object, which must be in the same namespace.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      type: string
                                    key:
                                      description: The key of the entry that holds the value.
                                      maxLength: 253
                                      pattern: ^[-._a-zA-Z0-9]+$
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                                  description: The ConfigMap entry that holds the value.
                              type: object
                              x-kubernetes-validations:
                              - message: set exactly one of secretKeyRef and configMapKeyRef
                                rule: has(self.secretKeyRef) != has(self.configMapKeyRef)
                              description: A Secret or ConfigMap to read the value from, instead of `value`.
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: set value or valueFrom, not both
                            rule: '!(has(self.value) && has(self.valueFrom))'
                          - message: 'the operator sets the SHARDLIFT_ variables: remove this one'
                            rule: '!self.name.startsWith(''SHARDLIFT_'')'
                        maxItems: 32
                        type: array
                      resources:
                        properties:
                          requests:
                            additionalProperties:
                              maxLength: 32
                              minimum: 0
                              pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                              x-kubernetes-int-or-string: true
                            description: The container's resource requests.
                            maxProperties: 16
                            type: object
                            x-kubernetes-validations:
                            - message: a resource must be cpu, memory, ephemeral-storage, hugepages-SIZE
                                or a name with a domain, such as rdma/hca
                              messageExpression: '"''%s'': a resource must be cpu, memory, ephemeral-storage,
                                hugepages-SIZE or a name with a domain, such as rdma/hca".replace(''%s'',
                                self.filter(key, !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                                1)'
                              rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                          limits:
                            additionalProperties:
                              maxLength: 32
                              minimum: 0
                              pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                              x-kubernetes-int-or-string: true
                            description: The container's resource limits.
                            maxProperties: 16
                            type: object
                            x-kubernetes-validations:
                            - message: a resource must be cpu, memory, ephemeral-storage, hugepages-SIZE
                                or a name with a domain, such as rdma/hca
                              messageExpression: '"''%s'': a resource must be cpu, memory, ephemeral-storage,
                                hugepages-SIZE or a name with a domain, such as rdma/hca".replace(''%s'',
                                self.filter(key, !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                                1)'
                              rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                        type: object
                        description: The resource requests and limits of the evaluation's container.
                    required:
                    - tasks
                    type: object
                type: object
                x-kubernetes-validations:
                - message: 'a gate with no thresholds stops nothing: add gate.thresholds'
                  rule: '!has(self.gate) || (has(self.gate.thresholds) && size(self.gate.thresholds) >
                    0)'
                default:
                  maxSurge: 1
                  maxUnavailable: 0
                  drainSeconds: 120
                description: How replicas are replaced when the spec changes.
              pod:
                properties:
                  labels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: a label's value must be up to 63 letters, digits, -, _ and ., and begin
                          and end with a letter or digit
                        rule: self.matches(r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                    description: Labels to add to the pods.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: a label's key must be up to 63 letters, digits, -, _ and ., and begin and
                        end with a letter or digit. It may have a prefix such as example.com/
                      messageExpression: '"''%s'': a label''s key must be up to 63 letters, digits, -,
                        _ and ., and begin and end with a letter or digit. It may have a prefix such as
                        example.com/".replace(''%s'', self.filter(key, !(key.indexOf(''/'') <= 253 &&
                        size(key) <= 317 && key.matches(r''^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                        1)'
                      rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                  annotations:
                    additionalProperties:
                      maxLength: 8192
                      type: string
                    description: Annotations to add to the pods.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: an annotation's key must be up to 63 letters, digits, -, _ and ., and begin
                        and end with a letter or digit. It may have a prefix such as example.com/
                      messageExpression: '"''%s'': an annotation''s key must be up to 63 letters, digits,
                        -, _ and ., and begin and end with a letter or digit. It may have a prefix such
                        as example.com/".replace(''%s'', self.filter(key, !(key.indexOf(''/'') <= 253
                        && size(key) <= 317 && key.matches(r''^((?i:([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?))$'')))[0],
                        1)'
                      rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^((?i:([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?))$'))
                    - message: 'Kubernetes gives a pod 256 KiB of annotations: shorten these'
                      rule: '[self.map(key, size(key) + size(bytes(self[key])))].map(terms, terms.sum())[0]
                        <= 262144'
                  nodeSelector:
                    additionalProperties:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: a label's value must be up to 63 letters, digits, -, _ and ., and begin
                          and end with a letter or digit
                        rule: self.matches(r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                    description: The labels that a node must have to run the pods.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: a label's key must be up to 63 letters, digits, -, _ and ., and begin and
                        end with a letter or digit. It may have a prefix such as example.com/
                      messageExpression: '"''%s'': a label''s key must be up to 63 letters, digits, -,
                        _ and ., and begin and end with a letter or digit. It may have a prefix such as
                        example.com/".replace(''%s'', self.filter(key, !(key.indexOf(''/'') <= 253 &&
                        size(key) <= 317 && key.matches(r''^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                        1)'
                      rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                  tolerations:
                    description: The node taints that the pods tolerate.
                    items:
                      properties:
                        key:
                          maxLength: 317
                          pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                          description: The key of the taint to tolerate.
                        operator:
                          enum:
                          - Exists
                          - Equal
                          type: string
                          description: Equal matches a taint with this `value`. Exists matches any value.
                        value:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                          description: The value of the taint to tolerate.
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                          description: The effect of the taint to tolerate. By default all effects.
                        tolerationSeconds:
                          type: integer
                          description: How long the pod may stay on a node after a NoExecute taint appears.
                      type: object
                      x-kubernetes-validations:
                      - message: 'a toleration needs a key, or operator: Exists to bear every taint'
                        rule: (has(self.key) && self.key != '') || (has(self.operator) && self.operator
                          == 'Exists')
                      - message: 'operator: Exists matches any value: remove value'
                        rule: '!has(self.operator) || self.operator != ''Exists'' || !has(self.value)
                          || self.value == '''''
                      - message: 'tolerationSeconds needs effect: NoExecute'
                        rule: '!has(self.tolerationSeconds) || (has(self.effect) && self.effect == ''NoExecute'')'
                    maxItems: 64
                    type: array
                  affinity:
                    properties:
                      nodeAffinity:
                        properties:
                          requiredDuringSchedulingIgnoredDuringExecution:
                            properties:
                              nodeSelectorTerms:
                                description: A node must match at least one of these terms. An empty term
                                  matches no node.
                                items:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: The key of a node label.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label is compared with `values`.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                            type: string
                                          values:
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                            description: The values to compare the label with.
                                            nullable: true
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-validations:
                                        - message: In and NotIn need values
                                          rule: '!(self.operator in [''In'', ''NotIn'']) || ((has(self.values)
                                            ? size(self.values) : 0) >= 1 && (has(self.values) ? size(self.values)
                                            : 0) < 1025)'
                                        - message: Exists and DoesNotExist take no values
                                          rule: '!(self.operator in [''Exists'', ''DoesNotExist'']) ||
                                            ((has(self.values) ? size(self.values) : 0) >= 0 && (has(self.values)
                                            ? size(self.values) : 0) < 1)'
                                        - message: Gt and Lt need one value
                                          rule: '!(self.operator in [''Gt'', ''Lt'']) || ((has(self.values)
                                            ? size(self.values) : 0) >= 1 && (has(self.values) ? size(self.values)
                                            : 0) < 2)'
                                      maxItems: 32
                                      type: array
                                      description: Requirements on the node's labels. All must be met.
                                      nullable: true
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            description: The node field to match. Kubernetes supports
                                              only `metadata.name`.
                                            type: string
                                            enum:
                                            - metadata.name
                                          operator:
                                            description: Whether the node must or must not have the name
                                              in `values`.
                                            enum:
                                            - In
                                            - NotIn
                                            type: string
                                          values:
                                            description: Exactly one node name.
                                            items:
                                              maxLength: 253
                                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                              type: string
                                            maxItems: 1
                                            minItems: 1
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        - values
                                        type: object
                                      maxItems: 32
                                      type: array
                                      description: Requirements on the node's name. All must be met.
                                      nullable: true
                                  type: object
                                maxItems: 64
                                minItems: 1
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                            description: The only nodes on which the pod may be scheduled.
                            nullable: true
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                weight:
                                  description: The scheduling score that a matching node gains.
                                  maximum: 100
                                  minimum: 1
                                  type: integer
                                preference:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: The key of a node label.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label is compared with `values`.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                            type: string
                                          values:
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                            description: The values to compare the label with.
                                            nullable: true
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-validations:
                                        - message: In and NotIn need values
                                          rule: '!(self.operator in [''In'', ''NotIn'']) || ((has(self.values)
                                            ? size(self.values) : 0) >= 1 && (has(self.values) ? size(self.values)
                                            : 0) < 1025)'
                                        - message: Exists and DoesNotExist take no values
                                          rule: '!(self.operator in [''Exists'', ''DoesNotExist'']) ||
                                            ((has(self.values) ? size(self.values) : 0) >= 0 && (has(self.values)
                                            ? size(self.values) : 0) < 1)'
                                        - message: Gt and Lt need one value
                                          rule: '!(self.operator in [''Gt'', ''Lt'']) || ((has(self.values)
                                            ? size(self.values) : 0) >= 1 && (has(self.values) ? size(self.values)
                                            : 0) < 2)'
                                      maxItems: 32
                                      type: array
                                      description: Requirements on the node's labels. All must be met.
                                      nullable: true
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            description: The node field to match. Kubernetes supports
                                              only `metadata.name`.
                                            type: string
                                            enum:
                                            - metadata.name
                                          operator:
                                            description: Whether the node must or must not have the name
                                              in `values`.
                                            enum:
                                            - In
                                            - NotIn
                                            type: string
                                          values:
                                            description: Exactly one node name.
                                            items:
                                              maxLength: 253
                                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                              type: string
                                            maxItems: 1
                                            minItems: 1
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        - values
                                        type: object
                                      maxItems: 32
                                      type: array
                                      description: Requirements on the node's name. All must be met.
                                      nullable: true
                                  type: object
                                  description: The nodes that are preferred.
                                  nullable: true
                              required:
                              - weight
                              type: object
                            maxItems: 64
                            type: array
                            description: The nodes that the scheduler prefers.
                            nullable: true
                        type: object
                        description: Which nodes to run on.
                        nullable: true
                      podAffinity:
                        properties:
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                topologyKey:
                                  description: The node label whose value defines a topology domain, such
                                    as a zone.
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                labelSelector:
                                  properties:
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 63
                                        type: string
                                        x-kubernetes-validations:
                                        - message: a label's value must be up to 63 letters, digits, -,
                                            _ and ., and begin and end with a letter or digit
                                          rule: self.matches(r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                                      maxProperties: 64
                                      type: object
                                      x-kubernetes-validations:
                                      - message: a label's key must be up to 63 letters, digits, -, _
                                          and ., and begin and end with a letter or digit. It may have
                                          a prefix such as example.com/
                                        messageExpression: '"''%s'': a label''s key must be up to 63 letters,
                                          digits, -, _ and ., and begin and end with a letter or digit.
                                          It may have a prefix such as example.com/".replace(''%s'', self.filter(key,
                                          !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                                          1)'
                                        rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317
                                          && key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                                      description: Labels that an object must all have.
                                      nullable: true
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: The key of a label.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label is compared with `values`.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            type: string
                                          values:
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                            description: The values to compare the label with.
                                            nullable: true
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-validations:
                                        - message: In and NotIn need values
                                          rule: '!(self.operator in [''In'', ''NotIn'']) || ((has(self.values)
                                            ? size(self.values) : 0) >= 1 && (has(self.values) ? size(self.values)
                                            : 0) < 1025)'
                                        - message: Exists and DoesNotExist take no values
                                          rule: '!(self.operator in [''Exists'', ''DoesNotExist'']) ||
                                            ((has(self.values) ? size(self.values) : 0) >= 0 && (has(self.values)
                                            ? size(self.values) : 0) < 1)'
                                      maxItems: 32
                                      type: array
                                      description: Label requirements that must all be met.
                                      nullable: true
                                  type: object
                                  description: Selects the pods that this term refers to.
                                  nullable: true
                                namespaces:
                                  items:
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  maxItems: 1024
                                  type: array
                                  description: The namespaces of the selected pods. By default this pod's
                                    own.
                                  nullable: true
                                namespaceSelector:
                                  properties:
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 63
                                        type: string
                                        x-kubernetes-validations:
                                        - message: a label's value must be up to 63 letters, digits, -,
                                            _ and ., and begin and end with a letter or digit
                                          rule: self.matches(r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                                      maxProperties: 64
                                      type: object
                                      x-kubernetes-validations:
                                      - message: a label's key must be up to 63 letters, digits, -, _
                                          and ., and begin and end with a letter or digit. It may have
                                          a prefix such as example.com/
                                        messageExpression: '"''%s'': a label''s key must be up to 63 letters,
                                          digits, -, _ and ., and begin and end with a letter or digit.
                                          It may have a prefix such as example.com/".replace(''%s'', self.filter(key,
                                          !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                                          1)'
                                        rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317
                                          && key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                                      description: Labels that an object must all have.
                                      nullable: true
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: The key of a label.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label is compared with `values`.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            type: string
                                          values:
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                            description: The values to compare the label with.
                                            nullable: true
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-validations:
                                        - message: In and NotIn need values
                                          rule: '!(self.operator in [''In'', ''NotIn'']) || ((has(self.values)
                                            ? size(self.values) : 0) >= 1 && (has(self.values) ? size(self.values)
                                            : 0) < 1025)'
                                        - message: Exists and DoesNotExist take no values
                                          rule: '!(self.operator in [''Exists'', ''DoesNotExist'']) ||
                                            ((has(self.values) ? size(self.values) : 0) >= 0 && (has(self.values)
                                            ? size(self.values) : 0) < 1)'
                                      maxItems: 32
                                      type: array
                                      description: Label requirements that must all be met.
                                      nullable: true
                                  type: object
                                  description: Selects further namespaces by their labels.
                                  nullable: true
                                matchLabelKeys:
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 32
                                  type: array
                                  description: Labels whose values the selected pods must share with this
                                    pod.
                                  nullable: true
                                mismatchLabelKeys:
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 32
                                  type: array
                                  description: Labels whose values must differ between the selected pods
                                    and this pod.
                                  nullable: true
                              required:
                              - topologyKey
                              type: object
                              x-kubernetes-validations:
                              - message: matchLabelKeys needs a labelSelector
                                rule: has(self.labelSelector) || !has(self.matchLabelKeys) || size(self.matchLabelKeys)
                                  == 0
                              - message: mismatchLabelKeys needs a labelSelector
                                rule: has(self.labelSelector) || !has(self.mismatchLabelKeys) || size(self.mismatchLabelKeys)
                                  == 0
                            maxItems: 64
                            type: array
                            description: Terms that must all be met for the pod to be scheduled.
                            nullable: true
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                weight:
                                  description: The weight of this term in the scheduler's score.
                                  maximum: 100
                                  minimum: 1
                                  type: integer
                                podAffinityTerm:
                                  properties:
                                    topologyKey:
                                      description: The node label whose value defines a topology domain,
                                        such as a zone.
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      type: string
                                    labelSelector:
                                      properties:
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 63
                                            type: string
                                            x-kubernetes-validations:
                                            - message: a label's value must be up to 63 letters, digits,
                                                -, _ and ., and begin and end with a letter or digit
                                              rule: self.matches(r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                                          maxProperties: 64
                                          type: object
                                          x-kubernetes-validations:
                                          - message: a label's key must be up to 63 letters, digits, -,
                                              _ and ., and begin and end with a letter or digit. It may
                                              have a prefix such as example.com/
                                            messageExpression: '"''%s'': a label''s key must be up to
                                              63 letters, digits, -, _ and ., and begin and end with a
                                              letter or digit. It may have a prefix such as example.com/".replace(''%s'',
                                              self.filter(key, !(key.indexOf(''/'') <= 253 && size(key)
                                              <= 317 && key.matches(r''^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                                              1)'
                                            rule: self.all(key, key.indexOf('/') <= 253 && size(key) <=
                                              317 && key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                                          description: Labels that an object must all have.
                                          nullable: true
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                description: The key of a label.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How the label is compared with `values`.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                maxItems: 1024
                                                type: array
                                                description: The values to compare the label with.
                                                nullable: true
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-validations:
                                            - message: In and NotIn need values
                                              rule: '!(self.operator in [''In'', ''NotIn'']) || ((has(self.values)
                                                ? size(self.values) : 0) >= 1 && (has(self.values) ? size(self.values)
                                                : 0) < 1025)'
                                            - message: Exists and DoesNotExist take no values
                                              rule: '!(self.operator in [''Exists'', ''DoesNotExist''])
                                                || ((has(self.values) ? size(self.values) : 0) >= 0 &&
                                                (has(self.values) ? size(self.values) : 0) < 1)'
                                          maxItems: 32
                                          type: array
                                          description: Label requirements that must all be met.
                                          nullable: true
                                      type: object
                                      description: Selects the pods that this term refers to.
                                      nullable: true
                                    namespaces:
                                      items:
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      maxItems: 1024
                                      type: array
                                      description: The namespaces of the selected pods. By default this
                                        pod's own.
                                      nullable: true
                                    namespaceSelector:
                                      properties:
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 63
                                            type: string
                                            x-kubernetes-validations:
                                            - message: a label's value must be up to 63 letters, digits,
                                                -, _ and ., and begin and end with a letter or digit
                                              rule: self.matches(r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                                          maxProperties: 64
                                          type: object
                                          x-kubernetes-validations:
                                          - message: a label's key must be up to 63 letters, digits, -,
                                              _ and ., and begin and end with a letter or digit. It may
                                              have a prefix such as example.com/
                                            messageExpression: '"''%s'': a label''s key must be up to
                                              63 letters, digits, -, _ and ., and begin and end with a
                                              letter or digit. It may have a prefix such as example.com/".replace(''%s'',
                                              self.filter(key, !(key.indexOf(''/'') <= 253 && size(key)
                                              <= 317 && key.matches(r''^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                                              1)'
                                            rule: self.all(key, key.indexOf('/') <= 253 && size(key) <=
                                              317 && key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                                          description: Labels that an object must all have.
                                          nullable: true
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                description: The key of a label.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How the label is compared with `values`.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                maxItems: 1024
                                                type: array
                                                description: The values to compare the label with.
                                                nullable: true
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-validations:
                                            - message: In and NotIn need values
                                              rule: '!(self.operator in [''In'', ''NotIn'']) || ((has(self.values)
                                                ? size(self.values) : 0) >= 1 && (has(self.values) ? size(self.values)
                                                : 0) < 1025)'
                                            - message: Exists and DoesNotExist take no values
                                              rule: '!(self.operator in [''Exists'', ''DoesNotExist''])
                                                || ((has(self.values) ? size(self.values) : 0) >= 0 &&
                                                (has(self.values) ? size(self.values) : 0) < 1)'
                                          maxItems: 32
                                          type: array
                                          description: Label requirements that must all be met.
                                          nullable: true
                                      type: object
                                      description: Selects further namespaces by their labels.
                                      nullable: true
                                    matchLabelKeys:
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 32
                                      type: array
                                      description: Labels whose values the selected pods must share with
                                        this pod.
                                      nullable: true
                                    mismatchLabelKeys:
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 32
                                      type: array
                                      description: Labels whose values must differ between the selected
                                        pods and this pod.
                                      nullable: true
                                  required:
                                  - topologyKey
                                  type: object
                                  x-kubernetes-validations:
                                  - message: matchLabelKeys needs a labelSelector
                                    rule: has(self.labelSelector) || !has(self.matchLabelKeys) || size(self.matchLabelKeys)
                                      == 0
                                  - message: mismatchLabelKeys needs a labelSelector
                                    rule: has(self.labelSelector) || !has(self.mismatchLabelKeys) || size(self.mismatchLabelKeys)
                                      == 0
                                  description: The pods and the topology domain that this preference refers
                                    to.
                              required:
                              - weight
                              - podAffinityTerm
                              type: object
                            maxItems: 64
                            type: array
                            description: Terms that the scheduler meets if it can.
                            nullable: true
                        type: object
                        description: Which pods to run beside.
                        nullable: true
                      podAntiAffinity:
                        properties:
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                topologyKey:
                                  description: The node label whose value defines a topology domain, such
                                    as a zone.
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                labelSelector:
                                  properties:
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 63
                                        type: string
                                        x-kubernetes-validations:
                                        - message: a label's value must be up to 63 letters, digits, -,
                                            _ and ., and begin and end with a letter or digit
                                          rule: self.matches(r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                                      maxProperties: 64
                                      type: object
                                      x-kubernetes-validations:
                                      - message: a label's key must be up to 63 letters, digits, -, _
                                          and ., and begin and end with a letter or digit. It may have
                                          a prefix such as example.com/
                                        messageExpression: '"''%s'': a label''s key must be up to 63 letters,
                                          digits, -, _ and ., and begin and end with a letter or digit.
                                          It may have a prefix such as example.com/".replace(''%s'', self.filter(key,
                                          !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                                          1)'
                                        rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317
                                          && key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                                      description: Labels that an object must all have.
                                      nullable: true
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: The key of a label.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label is compared with `values`.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            type: string
                                          values:
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                            description: The values to compare the label with.
                                            nullable: true
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-validations:
                                        - message: In and NotIn need values
                                          rule: '!(self.operator in [''In'', ''NotIn'']) || ((has(self.values)
                                            ? size(self.values) : 0) >= 1 && (has(self.values) ? size(self.values)
                                            : 0) < 1025)'
                                        - message: Exists and DoesNotExist take no values
                                          rule: '!(self.operator in [''Exists'', ''DoesNotExist'']) ||
                                            ((has(self.values) ? size(self.values) : 0) >= 0 && (has(self.values)
                                            ? size(self.values) : 0) < 1)'
                                      maxItems: 32
                                      type: array
                                      description: Label requirements that must all be met.
                                      nullable: true
                                  type: object
                                  description: Selects the pods that this term refers to.
                                  nullable: true
                                namespaces:
                                  items:
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  maxItems: 1024
                                  type: array
                                  description: The namespaces of the selected pods. By default this pod's
                                    own.
                                  nullable: true
                                namespaceSelector:
                                  properties:
                                    matchLabels:
                                      additionalProperties:
                                        maxLength: 63
                                        type: string
                                        x-kubernetes-validations:
                                        - message: a label's value must be up to 63 letters, digits, -,
                                            _ and ., and begin and end with a letter or digit
                                          rule: self.matches(r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                                      maxProperties: 64
                                      type: object
                                      x-kubernetes-validations:
                                      - message: a label's key must be up to 63 letters, digits, -, _
                                          and ., and begin and end with a letter or digit. It may have
                                          a prefix such as example.com/
                                        messageExpression: '"''%s'': a label''s key must be up to 63 letters,
                                          digits, -, _ and ., and begin and end with a letter or digit.
                                          It may have a prefix such as example.com/".replace(''%s'', self.filter(key,
                                          !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                                          1)'
                                        rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317
                                          && key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                                      description: Labels that an object must all have.
                                      nullable: true
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: The key of a label.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label is compared with `values`.
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            type: string
                                          values:
                                            items:
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                              type: string
                                            maxItems: 1024
                                            type: array
                                            description: The values to compare the label with.
                                            nullable: true
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-validations:
                                        - message: In and NotIn need values
                                          rule: '!(self.operator in [''In'', ''NotIn'']) || ((has(self.values)
                                            ? size(self.values) : 0) >= 1 && (has(self.values) ? size(self.values)
                                            : 0) < 1025)'
                                        - message: Exists and DoesNotExist take no values
                                          rule: '!(self.operator in [''Exists'', ''DoesNotExist'']) ||
                                            ((has(self.values) ? size(self.values) : 0) >= 0 && (has(self.values)
                                            ? size(self.values) : 0) < 1)'
                                      maxItems: 32
                                      type: array
                                      description: Label requirements that must all be met.
                                      nullable: true
                                  type: object
                                  description: Selects further namespaces by their labels.
                                  nullable: true
                                matchLabelKeys:
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 32
                                  type: array
                                  description: Labels whose values the selected pods must share with this
                                    pod.
                                  nullable: true
                                mismatchLabelKeys:
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 32
                                  type: array
                                  description: Labels whose values must differ between the selected pods
                                    and this pod.
                                  nullable: true
                              required:
                              - topologyKey
                              type: object
                              x-kubernetes-validations:
                              - message: matchLabelKeys needs a labelSelector
                                rule: has(self.labelSelector) || !has(self.matchLabelKeys) || size(self.matchLabelKeys)
                                  == 0
                              - message: mismatchLabelKeys needs a labelSelector
                                rule: has(self.labelSelector) || !has(self.mismatchLabelKeys) || size(self.mismatchLabelKeys)
                                  == 0
                            maxItems: 64
                            type: array
                            description: Terms that must all be met for the pod to be scheduled.
                            nullable: true
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                weight:
                                  description: The weight of this term in the scheduler's score.
                                  maximum: 100
                                  minimum: 1
                                  type: integer
                                podAffinityTerm:
                                  properties:
                                    topologyKey:
                                      description: The node label whose value defines a topology domain,
                                        such as a zone.
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      type: string
                                    labelSelector:
                                      properties:
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 63
                                            type: string
                                            x-kubernetes-validations:
                                            - message: a label's value must be up to 63 letters, digits,
                                                -, _ and ., and begin and end with a letter or digit
                                              rule: self.matches(r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                                          maxProperties: 64
                                          type: object
                                          x-kubernetes-validations:
                                          - message: a label's key must be up to 63 letters, digits, -,
                                              _ and ., and begin and end with a letter or digit. It may
                                              have a prefix such as example.com/
                                            messageExpression: '"''%s'': a label''s key must be up to
                                              63 letters, digits, -, _ and ., and begin and end with a
                                              letter or digit. It may have a prefix such as example.com/".replace(''%s'',
                                              self.filter(key, !(key.indexOf(''/'') <= 253 && size(key)
                                              <= 317 && key.matches(r''^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                                              1)'
                                            rule: self.all(key, key.indexOf('/') <= 253 && size(key) <=
                                              317 && key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                                          description: Labels that an object must all have.
                                          nullable: true
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                description: The key of a label.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How the label is compared with `values`.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                maxItems: 1024
                                                type: array
                                                description: The values to compare the label with.
                                                nullable: true
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-validations:
                                            - message: In and NotIn need values
                                              rule: '!(self.operator in [''In'', ''NotIn'']) || ((has(self.values)
                                                ? size(self.values) : 0) >= 1 && (has(self.values) ? size(self.values)
                                                : 0) < 1025)'
                                            - message: Exists and DoesNotExist take no values
                                              rule: '!(self.operator in [''Exists'', ''DoesNotExist''])
                                                || ((has(self.values) ? size(self.values) : 0) >= 0 &&
                                                (has(self.values) ? size(self.values) : 0) < 1)'
                                          maxItems: 32
                                          type: array
                                          description: Label requirements that must all be met.
                                          nullable: true
                                      type: object
                                      description: Selects the pods that this term refers to.
                                      nullable: true
                                    namespaces:
                                      items:
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      maxItems: 1024
                                      type: array
                                      description: The namespaces of the selected pods. By default this
                                        pod's own.
                                      nullable: true
                                    namespaceSelector:
                                      properties:
                                        matchLabels:
                                          additionalProperties:
                                            maxLength: 63
                                            type: string
                                            x-kubernetes-validations:
                                            - message: a label's value must be up to 63 letters, digits,
                                                -, _ and ., and begin and end with a letter or digit
                                              rule: self.matches(r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                                          maxProperties: 64
                                          type: object
                                          x-kubernetes-validations:
                                          - message: a label's key must be up to 63 letters, digits, -,
                                              _ and ., and begin and end with a letter or digit. It may
                                              have a prefix such as example.com/
                                            messageExpression: '"''%s'': a label''s key must be up to
                                              63 letters, digits, -, _ and ., and begin and end with a
                                              letter or digit. It may have a prefix such as example.com/".replace(''%s'',
                                              self.filter(key, !(key.indexOf(''/'') <= 253 && size(key)
                                              <= 317 && key.matches(r''^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                                              1)'
                                            rule: self.all(key, key.indexOf('/') <= 253 && size(key) <=
                                              317 && key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                                          description: Labels that an object must all have.
                                          nullable: true
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                description: The key of a label.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How the label is compared with `values`.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                maxItems: 1024
                                                type: array
                                                description: The values to compare the label with.
                                                nullable: true
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-validations:
                                            - message: In and NotIn need values
                                              rule: '!(self.operator in [''In'', ''NotIn'']) || ((has(self.values)
                                                ? size(self.values) : 0) >= 1 && (has(self.values) ? size(self.values)
                                                : 0) < 1025)'
                                            - message: Exists and DoesNotExist take no values
                                              rule: '!(self.operator in [''Exists'', ''DoesNotExist''])
                                                || ((has(self.values) ? size(self.values) : 0) >= 0 &&
                                                (has(self.values) ? size(self.values) : 0) < 1)'
                                          maxItems: 32
                                          type: array
                                          description: Label requirements that must all be met.
                                          nullable: true
                                      type: object
                                      description: Selects further namespaces by their labels.
                                      nullable: true
                                    matchLabelKeys:
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 32
                                      type: array
                                      description: Labels whose values the selected pods must share with
                                        this pod.
                                      nullable: true
                                    mismatchLabelKeys:
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 32
                                      type: array
                                      description: Labels whose values must differ between the selected
                                        pods and this pod.
                                      nullable: true
                                  required:
                                  - topologyKey
                                  type: object
                                  x-kubernetes-validations:
                                  - message: matchLabelKeys needs a labelSelector
                                    rule: has(self.labelSelector) || !has(self.matchLabelKeys) || size(self.matchLabelKeys)
                                      == 0
                                  - message: mismatchLabelKeys needs a labelSelector
                                    rule: has(self.labelSelector) || !has(self.mismatchLabelKeys) || size(self.mismatchLabelKeys)
                                      == 0
                                  description: The pods and the topology domain that this preference refers
                                    to.
                              required:
                              - weight
                              - podAffinityTerm
                              type: object
                            maxItems: 64
                            type: array
                            description: Terms that the scheduler meets if it can.
                            nullable: true
                        type: object
                        description: Which pods to keep away from.
                        nullable: true
                    type: object
                    description: The pods' node affinity, pod affinity and anti-affinity, as in a Pod's
                      spec.
                  serviceAccountName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: The pods' ServiceAccount. With workload identity, it is what gives them
                      access to the store.
                  priorityClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: The pods' PriorityClass.
                  runtimeClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: The pods' RuntimeClass.
                  imagePullSecrets:
                    description: Secrets with credentials for pulling the pods' images.
                    items:
                      properties:
                        name:
                          description: The name of the object, which must be in the same namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                  schedulerName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: The scheduler that places the pods.
                  topologySpreadConstraints:
                    items:
                      properties:
                        topologyKey:
                          description: The node label whose value defines a topology domain, such as a
                            zone.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        maxSkew:
                          description: How many more pods one domain may have than another.
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                        whenUnsatisfiable:
                          description: Whether a pod is still scheduled if the constraint cannot be met.
                          enum:
                          - DoNotSchedule
                          - ScheduleAnyway
                          type: string
                        labelSelector:
                          properties:
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                type: string
                                x-kubernetes-validations:
                                - message: a label's value must be up to 63 letters, digits, -, _ and
                                    ., and begin and end with a letter or digit
                                  rule: self.matches(r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                              maxProperties: 64
                              type: object
                              x-kubernetes-validations:
                              - message: a label's key must be up to 63 letters, digits, -, _ and ., and
                                  begin and end with a letter or digit. It may have a prefix such as example.com/
                                messageExpression: '"''%s'': a label''s key must be up to 63 letters,
                                  digits, -, _ and ., and begin and end with a letter or digit. It may
                                  have a prefix such as example.com/".replace(''%s'', self.filter(key,
                                  !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                                  1)'
                                rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                              description: Labels that an object must all have.
                              nullable: true
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    description: The key of a label.
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  operator:
                                    description: How the label is compared with `values`.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    items:
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                    maxItems: 1024
                                    type: array
                                    description: The values to compare the label with.
                                    nullable: true
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values
                                  rule: '!(self.operator in [''In'', ''NotIn'']) || ((has(self.values)
                                    ? size(self.values) : 0) >= 1 && (has(self.values) ? size(self.values)
                                    : 0) < 1025)'
                                - message: Exists and DoesNotExist take no values
                                  rule: '!(self.operator in [''Exists'', ''DoesNotExist'']) || ((has(self.values)
                                    ? size(self.values) : 0) >= 0 && (has(self.values) ? size(self.values)
                                    : 0) < 1)'
                              maxItems: 32
                              type: array
                              description: Label requirements that must all be met.
                              nullable: true
                          type: object
                          description: Selects the pods that are counted. By default this resource's own
                            pods.
                          nullable: true
                        matchLabelKeys:
                          items:
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                          maxItems: 32
                          type: array
                          description: Labels whose values the counted pods must share with this pod.
                          nullable: true
                        minDomains:
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                          description: The minimum number of eligible domains.
                          nullable: true
                        nodeAffinityPolicy:
                          enum:
                          - Honor
                          - Ignore
                          type: string
                          description: With Honor, only nodes that match the pod's node selector and affinity
                            are counted.
                          nullable: true
                        nodeTaintsPolicy:
                          enum:
                          - Honor
                          - Ignore
                          type: string
                          description: With Honor, only nodes whose taints the pod tolerates are counted.
                          nullable: true
                      required:
                      - topologyKey
                      - maxSkew
                      - whenUnsatisfiable
                      type: object
                      x-kubernetes-validations:
                      - message: matchLabelKeys needs a labelSelector
                        rule: has(self.labelSelector) || !has(self.matchLabelKeys) || size(self.matchLabelKeys)
                          == 0
                      - message: 'minDomains needs whenUnsatisfiable: DoNotSchedule'
                        rule: '!has(self.minDomains) || self.whenUnsatisfiable == ''DoNotSchedule'''
                    maxItems: 4
                    type: array
                    description: Topology spread constraints, as in a Pod's spec. They replace the default
                      preference for different nodes and zones, and `[]` turns that preference off.
                  securityContext:
                    properties:
                      runAsUser:
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                        description: The user ID of the containers. By default the chart's `pods.user`.
                          0 violates the `restricted` Pod Security level.
                      runAsGroup:
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                        description: The group ID of the containers. By default the chart's `pods.user`.
                      fsGroup:
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                        description: The group that is made the owner of writable volumes.
                      supplementalGroups:
                        description: Additional group IDs, such as one that may read a shared file system.
                        items:
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        maxItems: 32
                        type: array
                    type: object
                    description: The user and groups that the containers run as.
                  env:
                    description: Environment variables for every container. A container's own `env` takes
                      precedence.
                    items:
                      properties:
                        name:
                          description: The variable's name.
                          maxLength: 253
                          pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                          type: string
                        value:
                          maxLength: 8192
                          type: string
                          description: The variable's value. It is taken literally, so `$(NAME)` is not
                            expanded.
                        valueFrom:
                          properties:
                            secretKeyRef:
                              properties:
                                name:
                                  description: The name of the object, which must be in the same namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                key:
                                  description: The key of the entry that holds the value.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                              description: The Secret entry that holds the value.
                            configMapKeyRef:
                              properties:
                                name:
                                  description: The name of the object, which must be in the same namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                key:
                                  description: The key of the entry that holds the value.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                              description: The ConfigMap entry that holds the value.
                          type: object
                          x-kubernetes-validations:
                          - message: set exactly one of secretKeyRef and configMapKeyRef
                            rule: has(self.secretKeyRef) != has(self.configMapKeyRef)
                          description: A Secret or ConfigMap to read the value from, instead of `value`.
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set value or valueFrom, not both
                        rule: '!(has(self.value) && has(self.valueFrom))'
                      - message: 'the operator sets the SHARDLIFT_ variables: remove this one'
                        rule: '!self.name.startsWith(''SHARDLIFT_'')'
                    maxItems: 32
                    type: array
                    x-kubernetes-validations:
                    - message: 'each container needs its own value of this: for the engine''s, use engine.env'
                      messageExpression: '"''%s'': each container needs its own value of this: for the
                        engine''s, use engine.env".replace(''%s'', self.filter(entry, !(!entry.name.matches(r''^(HOME|USER|PATH|PYTHONPATH)$'')))[0].name,
                        1)'
                      rule: self.all(entry, !entry.name.matches(r'^(HOME|USER|PATH|PYTHONPATH)$'))
                    - message: 'this comes from the chart''s store values, the store''s Secret or model.secretRef:
                        set it there'
                      messageExpression: '"''%s'': this comes from the chart''s store values, the store''s
                        Secret or model.secretRef: set it there".replace(''%s'', self.filter(entry, !(!entry.name.matches(r''^(AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|ENDPOINT_URL(_S3)?|(DEFAULT_)?REGION)|SOURCE_(AWS|HF)_.*)$'')))[0].name,
                        1)'
                      rule: self.all(entry, !entry.name.matches(r'^(AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|ENDPOINT_URL(_S3)?|(DEFAULT_)?REGION)|SOURCE_(AWS|HF)_.*)$'))
                    - message: set engine.apiKeySecretRef instead
                      messageExpression: '"''%s'': set engine.apiKeySecretRef instead".replace(''%s'',
                        self.filter(entry, !(!entry.name.matches(r''^(VLLM_API_KEY)$'')))[0].name, 1)'
                      rule: self.all(entry, !entry.name.matches(r'^(VLLM_API_KEY)$'))
                  volumes:
                    description: Volumes that `engine.volumeMounts`, `loader.cache` and sidecars can use.
                    items:
                      properties:
                        name:
                          description: The name by which mounts refer to the volume.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        configMap:
                          properties:
                            name:
                              description: The name of the object, which must be in the same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            items:
                              description: The entries that become files. By default all do, each named
                                after its key.
                              items:
                                properties:
                                  key:
                                    description: The key of an entry in the ConfigMap or Secret.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                  path:
                                    description: The path of the entry's file, relative to the volume.
                                    maxLength: 255
                                    pattern: ^\.?[^/.:][^/:]*(/\.?[^/.:][^/:]*)*/?$
                                    type: string
                                required:
                                - key
                                - path
                                type: object
                              maxItems: 32
                              type: array
                            defaultMode:
                              maximum: 511
                              minimum: 0
                              type: integer
                              description: The files' permission bits.
                            optional:
                              type: boolean
                              description: Whether the pod may start if the ConfigMap or Secret is missing.
                          required:
                          - name
                          type: object
                          description: A ConfigMap whose entries appear as files.
                        secret:
                          properties:
                            items:
                              description: The entries that become files. By default all do, each named
                                after its key.
                              items:
                                properties:
                                  key:
                                    description: The key of an entry in the ConfigMap or Secret.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                  path:
                                    description: The path of the entry's file, relative to the volume.
                                    maxLength: 255
                                    pattern: ^\.?[^/.:][^/:]*(/\.?[^/.:][^/:]*)*/?$
                                    type: string
                                required:
                                - key
                                - path
                                type: object
                              maxItems: 32
                              type: array
                            defaultMode:
                              maximum: 511
                              minimum: 0
                              type: integer
                              description: The files' permission bits.
                            optional:
                              type: boolean
                              description: Whether the pod may start if the ConfigMap or Secret is missing.
                            secretName:
                              description: The name of the Secret, which must be in the same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - secretName
                          type: object
                          description: A Secret whose entries appear as files.
                        persistentVolumeClaim:
                          properties:
                            claimName:
                              description: The name of the PersistentVolumeClaim, which must be in the
                                same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            readOnly:
                              type: boolean
                              description: Whether the volume is read-only.
                          required:
                          - claimName
                          type: object
                          description: A PersistentVolumeClaim, which all replicas share.
                        emptyDir:
                          properties:
                            medium:
                              enum:
                              - ''
                              - Memory
                              type: string
                              description: 'Where the volume is stored: in Memory or, by default, on the
                                node''s disk.'
                            sizeLimit:
                              maxLength: 32
                              minimum: 0
                              pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                              x-kubernetes-int-or-string: true
                              description: The maximum size of the volume.
                          type: object
                          description: A temporary folder that lasts as long as the pod.
                        hostPath:
                          properties:
                            path:
                              description: The path on the node.
                              maxLength: 255
                              pattern: ^/\.?[^/.:][^/:]*(/\.?[^/.:][^/:]*)*/?$
                              type: string
                            type:
                              enum:
                              - ''
                              - Directory
                              - DirectoryOrCreate
                              - File
                              - FileOrCreate
                              - Socket
                              - CharDevice
                              - BlockDevice
                              type: string
                              description: The type of file that must be at the path, as in a Pod's spec.
                          required:
                          - path
                          type: object
                          description: A file or folder on the node. It violates the `restricted` Pod
                            Security level.
                        csi:
                          properties:
                            driver:
                              description: The name of the CSI driver.
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            readOnly:
                              type: boolean
                              description: Whether the volume is read-only.
                            volumeAttributes:
                              additionalProperties:
                                maxLength: 2048
                                type: string
                              description: Driver-specific attributes. See the driver's documentation.
                              maxProperties: 16
                              type: object
                              x-kubernetes-validations:
                              - message: an attribute's key must look like a label's
                                messageExpression: '"''%s'': an attribute''s key must look like a label''s".replace(''%s'',
                                  self.filter(key, !(key.indexOf(''/'') <= 253 && size(key) <= 317 &&
                                  key.matches(r''^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                                  1)'
                                rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                            nodePublishSecretRef:
                              properties:
                                name:
                                  description: The name of the object, which must be in the same namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - name
                              type: object
                              description: A Secret that is passed to the driver.
                          required:
                          - driver
                          type: object
                          description: An ephemeral volume that a CSI driver provides for each pod.
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of configMap, secret, persistentVolumeClaim, emptyDir,
                          hostPath, csi
                        rule: '(has(self.configMap) ? 1 : 0) + (has(self.secret) ? 1 : 0) + (has(self.persistentVolumeClaim)
                          ? 1 : 0) + (has(self.emptyDir) ? 1 : 0) + (has(self.hostPath) ? 1 : 0) + (has(self.csi)
                          ? 1 : 0) == 1'
                    maxItems: 16
                    type: array
                    x-kubernetes-validations:
                    - message: 'two entries have this name: change or remove one'
                      messageExpression: '"''%s'': two entries have this name: change or remove one".replace(''%s'',
                        self.filter(entry, !(self.exists_one(other, other.name == entry.name)))[0].name,
                        1)'
                      rule: self.all(entry, self.exists_one(other, other.name == entry.name))
                    - message: 'names that begin with shardlift- are the operator''s: choose another'
                      messageExpression: '"''%s'': names that begin with shardlift- are the operator''s:
                        choose another".replace(''%s'', self.filter(entry, !(!entry.name.matches(r''^(shardlift-.*)$'')))[0].name,
                        1)'
                      rule: self.all(entry, !entry.name.matches(r'^(shardlift-.*)$'))
                  sidecars:
                    description: Additional containers. They start before the main container and stop
                      after it.
                    items:
                      properties:
                        name:
                          description: The container's name.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        image:
                          description: The container's image.
                          maxLength: 512
                          pattern: ^\S+$
                          type: string
                        command:
                          description: The command to run, instead of the image's entrypoint.
                          items:
                            maxLength: 8192
                            type: string
                          maxItems: 32
                          type: array
                        args:
                          description: The arguments of the command.
                          items:
                            maxLength: 8192
                            type: string
                          maxItems: 32
                          type: array
                        env:
                          description: The container's environment variables.
                          items:
                            properties:
                              name:
                                description: The variable's name.
                                maxLength: 253
                                pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                                type: string
                              value:
                                maxLength: 8192
                                type: string
                                description: The variable's value. It is taken literally, so `$(NAME)`
                                  is not expanded.
                              valueFrom:
                                properties:
                                  secretKeyRef:
                                    properties:
                                      name:
                                        description: The name of the object, which must be in the same
                                          namespace.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        type: string
                                      key:
                                        description: The key of the entry that holds the value.
                                        maxLength: 253
                                        pattern: ^[-._a-zA-Z0-9]+$
                                        type: string
                                    required:
                                    - name
                                    - key
                                    type: object
                                    description: The Secret entry that holds the value.
                                  configMapKeyRef:
                                    properties:
                                      name:
                                        description: The name of the object, which must be in the same
                                          namespace.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        type: string
                                      key:
                                        description: The key of the entry that holds the value.
                                        maxLength: 253
                                        pattern: ^[-._a-zA-Z0-9]+$
                                        type: string
                                    required:
                                    - name
                                    - key
                                    type: object
                                    description: The ConfigMap entry that holds the value.
                                type: object
                                x-kubernetes-validations:
                                - message: set exactly one of secretKeyRef and configMapKeyRef
                                  rule: has(self.secretKeyRef) != has(self.configMapKeyRef)
                                description: A Secret or ConfigMap to read the value from, instead of
                                  `value`.
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - message: set value or valueFrom, not both
                              rule: '!(has(self.value) && has(self.valueFrom))'
                            - message: 'the operator sets the SHARDLIFT_ variables: remove this one'
                              rule: '!self.name.startsWith(''SHARDLIFT_'')'
                          maxItems: 32
                          type: array
                        ports:
                          description: The ports on which the container listens.
                          items:
                            properties:
                              name:
                                maxLength: 15
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                type: string
                                description: The port's name, for use in a Service or a PodMonitor of
                                  your own.
                              containerPort:
                                description: The port's number.
                                maximum: 65535
                                minimum: 1
                                type: integer
                              protocol:
                                enum:
                                - TCP
                                - UDP
                                type: string
                                description: The port's protocol. By default TCP.
                            required:
                            - containerPort
                            type: object
                            x-kubernetes-validations:
                            - message: 'the pod itself uses the ports 8000, 8001, 8002, 8003, 6379: choose
                                another'
                              rule: '!(self.containerPort in [8000, 8001, 8002, 8003, 6379])'
                            - message: 'the engine''s port is named http: choose another name'
                              rule: '!has(self.name) || self.name != ''http'''
                          maxItems: 8
                          type: array
                        resources:
                          properties:
                            requests:
                              additionalProperties:
                                maxLength: 32
                                minimum: 0
                                pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                                x-kubernetes-int-or-string: true
                              description: The container's resource requests.
                              maxProperties: 16
                              type: object
                              x-kubernetes-validations:
                              - message: a resource must be cpu, memory, ephemeral-storage, hugepages-SIZE
                                  or a name with a domain, such as rdma/hca
                                messageExpression: '"''%s'': a resource must be cpu, memory, ephemeral-storage,
                                  hugepages-SIZE or a name with a domain, such as rdma/hca".replace(''%s'',
                                  self.filter(key, !(key.indexOf(''/'') <= 253 && size(key) <= 317 &&
                                  key.matches(r''^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                                  1)'
                                rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                            limits:
                              additionalProperties:
                                maxLength: 32
                                minimum: 0
                                pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                                x-kubernetes-int-or-string: true
                              description: The container's resource limits.
                              maxProperties: 16
                              type: object
                              x-kubernetes-validations:
                              - message: a resource must be cpu, memory, ephemeral-storage, hugepages-SIZE
                                  or a name with a domain, such as rdma/hca
                                messageExpression: '"''%s'': a resource must be cpu, memory, ephemeral-storage,
                                  hugepages-SIZE or a name with a domain, such as rdma/hca".replace(''%s'',
                                  self.filter(key, !(key.indexOf(''/'') <= 253 && size(key) <= 317 &&
                                  key.matches(r''^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                                  1)'
                                rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                          type: object
                          description: The container's resource requests and limits.
                        volumeMounts:
                          description: Mounts of volumes from `pod.volumes` in this container.
                          items:
                            properties:
                              name:
                                description: The name of a volume in `pod.volumes`.
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                type: string
                              mountPath:
                                description: The path in the container at which the volume is mounted.
                                maxLength: 255
                                pattern: ^/\.?[^/.:][^/:]*(/\.?[^/.:][^/:]*)*/?$
                                type: string
                              subPath:
                                maxLength: 255
                                pattern: ^\.?[^/.:][^/:]*(/\.?[^/.:][^/:]*)*/?$
                                type: string
                                description: A file or folder within the volume to mount, instead of the
                                  whole volume.
                              readOnly:
                                type: boolean
                                description: Whether the mount is read-only.
                            required:
                            - name
                            - mountPath
                            type: object
                          maxItems: 16
                          type: array
                          x-kubernetes-validations:
                          - message: 'two entries have this mountPath: change or remove one'
                            messageExpression: '"''%s'': two entries have this mountPath: change or remove
                              one".replace(''%s'', self.filter(entry, !(self.exists_one(other, other.mountPath
                              == entry.mountPath)))[0].mountPath, 1)'
                            rule: self.all(entry, self.exists_one(other, other.mountPath == entry.mountPath))
                          - message: '/shardlift is the operator''s: mount it elsewhere'
                            messageExpression: '"''%s'': /shardlift is the operator''s: mount it elsewhere".replace(''%s'',
                              self.filter(entry, !(!entry.mountPath.matches(r''^(/shardlift(/.*)?)$'')))[0].mountPath,
                              1)'
                            rule: self.all(entry, !entry.mountPath.matches(r'^(/shardlift(/.*)?)$'))
                      required:
                      - name
                      - image
                      type: object
                    maxItems: 4
                    type: array
                    x-kubernetes-validations:
                    - message: 'two entries have this name: change or remove one'
                      messageExpression: '"''%s'': two entries have this name: change or remove one".replace(''%s'',
                        self.filter(entry, !(self.exists_one(other, other.name == entry.name)))[0].name,
                        1)'
                      rule: self.all(entry, self.exists_one(other, other.name == entry.name))
                    - message: 'one of the operator''s containers has this name: choose another'
                      messageExpression: '"''%s'': one of the operator''s containers has this name: choose
                        another".replace(''%s'', self.filter(entry, !(!entry.name.matches(r''^(engine|loader|batch|evaluation)$'')))[0].name,
                        1)'
                      rule: self.all(entry, !entry.name.matches(r'^(engine|loader|batch|evaluation)$'))
                type: object
                x-kubernetes-validations:
                - message: 'this sidecar mounts a volume that pod.volumes lacks: add it, or correct the
                    name'
                  messageExpression: '"''%s'': this sidecar mounts a volume that pod.volumes lacks: add
                    it, or correct the name".replace(''%s'', self.sidecars.filter(entry, !(!has(entry.volumeMounts)
                    || entry.volumeMounts.all(mount, has(self.volumes) && self.volumes.exists(volume,
                    volume.name == mount.name))))[0].name, 1)'
                  rule: '!has(self.sidecars) || self.sidecars.all(entry, !has(entry.volumeMounts) || entry.volumeMounts.all(mount,
                    has(self.volumes) && self.volumes.exists(volume, volume.name == mount.name)))'
                default: {}
                description: Options for the replicas' pods. They also apply to the deployment's Jobs
                  and proxies, except for the node selector, affinity, spread constraints, scheduler,
                  runtime class, volumes and sidecars.
              poolRef:
                properties:
                  name:
                    description: The name of the object, which must be in the same namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  overflow:
                    default: true
                    description: Whether replicas run in ordinary pods of their own while the pool is
                      full. When false, they wait for one of the pool's pods.
                    type: boolean
                required:
                - name
                type: object
                description: An EnginePool in whose pods the replicas run. The pool then provides `gpu`,
                  `loader`, `pod` and the container settings in `engine`.
              suspend:
                default: false
                description: When true, the operator stops reconciling and autoscaling this deployment.
                  Running replicas keep running. At zero replicas, requests are refused.
                type: boolean
            required:
            - model
            type: object
            x-kubernetes-validations:
            - message: 'engine.volumeMounts names a volume that pod.volumes lacks: add it, or correct
                the name'
              messageExpression: '"''%s'': engine.volumeMounts names a volume that pod.volumes lacks:
                add it, or correct the name".replace(''%s'', self.engine.volumeMounts.filter(entry, !(has(self.pod.volumes)
                && self.pod.volumes.exists(volume, volume.name == entry.name)))[0].name, 1)'
              rule: '!has(self.engine.volumeMounts) || self.engine.volumeMounts.all(entry, has(self.pod.volumes)
                && self.pod.volumes.exists(volume, volume.name == entry.name))'
            - message: 'loader.cache.volume must name a hostPath, persistentVolumeClaim or csi in pod.volumes:
                add one, or correct the name'
              rule: '!has(self.loader.cache) || (has(self.pod.volumes) && self.pod.volumes.exists(volume,
                volume.name == self.loader.cache.volume && (has(volume.hostPath) || has(volume.persistentVolumeClaim)
                || has(volume.csi))))'
            - message: 'Ray uses the ports 6380, 6381, 6382, 6383, 10001: give this sidecar another port'
              messageExpression: '"''%s'': Ray uses the ports 6380, 6381, 6382, 6383, 10001: give this
                sidecar another port".replace(''%s'', self.pod.sidecars.filter(entry, !(!has(entry.ports)
                || entry.ports.all(port, (has(port.protocol) && port.protocol == ''UDP'') || !(port.containerPort
                in [6380, 6381, 6382, 6383, 10001]))))[0].name, 1)'
              rule: '!has(self.pod.sidecars) || !(has(self.engine.executor) ? self.engine.executor ==
                ''Ray'' : self.parallelism.nodes > 1) || self.pod.sidecars.all(entry, !has(entry.ports)
                || entry.ports.all(port, (has(port.protocol) && port.protocol == ''UDP'') || !(port.containerPort
                in [6380, 6381, 6382, 6383, 10001])))'
            - message: 'vLLM joins a replica''s nodes on port 29501: give this sidecar another port'
              messageExpression: '"''%s'': vLLM joins a replica''s nodes on port 29501: give this sidecar
                another port".replace(''%s'', self.pod.sidecars.filter(entry, !(!has(entry.ports) || entry.ports.all(port,
                (has(port.protocol) && port.protocol == ''UDP'') || !(port.containerPort == 29501))))[0].name,
                1)'
              rule: '!has(self.pod.sidecars) || (has(self.engine.executor) ? self.engine.executor == ''Ray''
                : self.parallelism.nodes > 1) || self.parallelism.nodes == 1 || (has(self.engine.args)
                && self.engine.args.exists(arg, arg.matches(''^--master[-_]port''))) || self.pod.sidecars.all(entry,
                !has(entry.ports) || entry.ports.all(port, (has(port.protocol) && port.protocol == ''UDP'')
                || !(port.containerPort == 29501)))'
            - rule: '(has(self.model) ? (has(self.model.adapters) ? [self.model.adapters.map(e0, 16 +
                (has(e0.name) ? size(e0.name) : 0) + (has(e0.source) ? size(bytes(e0.source)) : 0))].map(terms,
                terms.sum())[0] : 0) : 0) + (has(self.preprocess) ? (has(self.preprocess.tensorParallelDegrees)
                ? [self.preprocess.tensorParallelDegrees.map(e0, 16)].map(terms, terms.sum())[0] : 0)
                + (has(self.preprocess.resources) ? (has(self.preprocess.resources.requests) ? [self.preprocess.resources.requests.map(e0,
                16 + size(e0))].map(terms, terms.sum())[0] : 0) + (has(self.preprocess.resources.limits)
                ? [self.preprocess.resources.limits.map(e0, 16 + size(e0))].map(terms, terms.sum())[0]
                : 0) : 0) + (has(self.preprocess.nodeSelector) ? [self.preprocess.nodeSelector.map(e0,
                16 + size(e0) + size(bytes(self.preprocess.nodeSelector[e0])))].map(terms, terms.sum())[0]
                : 0) : 0) + (has(self.engine) ? (has(self.engine.env) ? [self.engine.env.map(e0, 16 +
                (has(e0.name) ? size(e0.name) : 0) + (has(e0.value) ? size(bytes(e0.value)) : 0) + (has(e0.valueFrom)
                ? (has(e0.valueFrom.secretKeyRef) ? (has(e0.valueFrom.secretKeyRef.name) ? size(e0.valueFrom.secretKeyRef.name)
                : 0) + (has(e0.valueFrom.secretKeyRef.key) ? size(e0.valueFrom.secretKeyRef.key) : 0)
                : 0) + (has(e0.valueFrom.configMapKeyRef) ? (has(e0.valueFrom.configMapKeyRef.name) ?
                size(e0.valueFrom.configMapKeyRef.name) : 0) + (has(e0.valueFrom.configMapKeyRef.key)
                ? size(e0.valueFrom.configMapKeyRef.key) : 0) : 0) : 0))].map(terms, terms.sum())[0] :
                0) + (has(self.engine.resources) ? (has(self.engine.resources.requests) ? [self.engine.resources.requests.map(e0,
                16 + size(e0))].map(terms, terms.sum())[0] : 0) + (has(self.engine.resources.limits) ?
                [self.engine.resources.limits.map(e0, 16 + size(e0))].map(terms, terms.sum())[0] : 0)
                : 0) + (has(self.engine.volumeMounts) ? [self.engine.volumeMounts.map(e0, 16 + (has(e0.name)
                ? size(e0.name) : 0) + (has(e0.mountPath) ? size(e0.mountPath) : 0) + (has(e0.subPath)
                ? size(e0.subPath) : 0))].map(terms, terms.sum())[0] : 0) + (has(self.engine.capabilities)
                ? [self.engine.capabilities.map(e0, 16 + size(e0))].map(terms, terms.sum())[0] : 0) +
                (has(self.engine.args) ? [self.engine.args.map(e0, 16 + size(bytes(e0)))].map(terms, terms.sum())[0]
                : 0) : 0) + (has(self.loader) ? (has(self.loader.resources) ? (has(self.loader.resources.requests)
                ? [self.loader.resources.requests.map(e0, 16 + size(e0))].map(terms, terms.sum())[0] :
                0) + (has(self.loader.resources.limits) ? [self.loader.resources.limits.map(e0, 16 + size(e0))].map(terms,
                terms.sum())[0] : 0) : 0) : 0) + (has(self.scaling) ? (has(self.scaling.schedules) ? [self.scaling.schedules.map(e0,
                16 + (has(e0.cron) ? size(bytes(e0.cron)) : 0) + (has(e0.timeZone) ? size(bytes(e0.timeZone))
                : 0))].map(terms, terms.sum())[0] : 0) : 0) + (has(self.service) ? (has(self.service.annotations)
                ? [self.service.annotations.map(e0, 16 + size(e0) + size(bytes(self.service.annotations[e0])))].map(terms,
                terms.sum())[0] : 0) : 0) + (has(self.rollout) ? (has(self.rollout.gate) ? (has(self.rollout.gate.tasks)
                ? [self.rollout.gate.tasks.map(e0, 16 + size(e0))].map(terms, terms.sum())[0] : 0) + (has(self.rollout.gate.thresholds)
                ? [self.rollout.gate.thresholds.map(e0, 16 + (has(e0.task) ? size(e0.task) : 0) + (has(e0.metric)
                ? size(bytes(e0.metric)) : 0))].map(terms, terms.sum())[0] : 0) + (has(self.rollout.gate.env)
                ? [self.rollout.gate.env.map(e0, 16 + (has(e0.name) ? size(e0.name) : 0) + (has(e0.value)
                ? size(bytes(e0.value)) : 0) + (has(e0.valueFrom) ? (has(e0.valueFrom.secretKeyRef) ?
                (has(e0.valueFrom.secretKeyRef.name) ? size(e0.valueFrom.secretKeyRef.name) : 0) + (has(e0.valueFrom.secretKeyRef.key)
                ? size(e0.valueFrom.secretKeyRef.key) : 0) : 0) + (has(e0.valueFrom.configMapKeyRef) ?
                (has(e0.valueFrom.configMapKeyRef.name) ? size(e0.valueFrom.configMapKeyRef.name) : 0)
                + (has(e0.valueFrom.configMapKeyRef.key) ? size(e0.valueFrom.configMapKeyRef.key) : 0)
                : 0) : 0))].map(terms, terms.sum())[0] : 0) + (has(self.rollout.gate.resources) ? (has(self.rollout.gate.resources.requests)
                ? [self.rollout.gate.resources.requests.map(e0, 16 + size(e0))].map(terms, terms.sum())[0]
                : 0) + (has(self.rollout.gate.resources.limits) ? [self.rollout.gate.resources.limits.map(e0,
                16 + size(e0))].map(terms, terms.sum())[0] : 0) : 0) : 0) : 0) + (has(self.pod) ? (has(self.pod.labels)
                ? [self.pod.labels.map(e0, 16 + size(e0) + size(bytes(self.pod.labels[e0])))].map(terms,
                terms.sum())[0] : 0) + (has(self.pod.annotations) ? [self.pod.annotations.map(e0, 16 +
                size(e0) + size(bytes(self.pod.annotations[e0])))].map(terms, terms.sum())[0] : 0) + (has(self.pod.nodeSelector)
                ? [self.pod.nodeSelector.map(e0, 16 + size(e0) + size(bytes(self.pod.nodeSelector[e0])))].map(terms,
                terms.sum())[0] : 0) + (has(self.pod.tolerations) ? [self.pod.tolerations.map(e0, 16 +
                (has(e0.key) ? size(e0.key) : 0) + (has(e0.value) ? size(e0.value) : 0))].map(terms, terms.sum())[0]
                : 0) + (has(self.pod.affinity) ? (has(self.pod.affinity.nodeAffinity) ? (has(self.pod.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution)
                ? (has(self.pod.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms)
                ? [self.pod.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.map(e0,
                16 + (has(e0.matchExpressions) ? [e0.matchExpressions.map(e1, 16 + (has(e1.key) ? size(e1.key)
                : 0) + (has(e1.values) ? size(e1.values) * 64 : 0))].map(terms, terms.sum())[0] : 0) +
                (has(e0.matchFields) ? [e0.matchFields.map(e1, 16 + (has(e1.values) ? [e1.values.map(e2,
                16 + size(e2))].map(terms, terms.sum())[0] : 0))].map(terms, terms.sum())[0] : 0))].map(terms,
                terms.sum())[0] : 0) : 0) + (has(self.pod.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution)
                ? [self.pod.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution.map(e0,
                16 + (has(e0.preference) ? (has(e0.preference.matchExpressions) ? [e0.preference.matchExpressions.map(e1,
                16 + (has(e1.key) ? size(e1.key) : 0) + (has(e1.values) ? size(e1.values) * 64 : 0))].map(terms,
                terms.sum())[0] : 0) + (has(e0.preference.matchFields) ? [e0.preference.matchFields.map(e1,
                16 + (has(e1.values) ? [e1.values.map(e2, 16 + size(e2))].map(terms, terms.sum())[0] :
                0))].map(terms, terms.sum())[0] : 0) : 0))].map(terms, terms.sum())[0] : 0) : 0) + (has(self.pod.affinity.podAffinity)
                ? (has(self.pod.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution) ?
                [self.pod.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution.map(e0,
                16 + (has(e0.topologyKey) ? size(e0.topologyKey) : 0) + (has(e0.labelSelector) ? (has(e0.labelSelector.matchLabels)
                ? [e0.labelSelector.matchLabels.map(e1, 16 + size(e1) + size(bytes(e0.labelSelector.matchLabels[e1])))].map(terms,
                terms.sum())[0] : 0) + (has(e0.labelSelector.matchExpressions) ? [e0.labelSelector.matchExpressions.map(e1,
                16 + (has(e1.key) ? size(e1.key) : 0) + (has(e1.values) ? size(e1.values) * 64 : 0))].map(terms,
                terms.sum())[0] : 0) : 0) + (has(e0.namespaces) ? size(e0.namespaces) * 64 : 0) + (has(e0.namespaceSelector)
                ? (has(e0.namespaceSelector.matchLabels) ? [e0.namespaceSelector.matchLabels.map(e1, 16
                + size(e1) + size(bytes(e0.namespaceSelector.matchLabels[e1])))].map(terms, terms.sum())[0]
                : 0) + (has(e0.namespaceSelector.matchExpressions) ? [e0.namespaceSelector.matchExpressions.map(e1,
                16 + (has(e1.key) ? size(e1.key) : 0) + (has(e1.values) ? size(e1.values) * 64 : 0))].map(terms,
                terms.sum())[0] : 0) : 0) + (has(e0.matchLabelKeys) ? [e0.matchLabelKeys.map(e1, 16 +
                size(e1))].map(terms, terms.sum())[0] : 0) + (has(e0.mismatchLabelKeys) ? [e0.mismatchLabelKeys.map(e1,
                16 + size(e1))].map(terms, terms.sum())[0] : 0))].map(terms, terms.sum())[0] : 0) + (has(self.pod.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution)
                ? [self.pod.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution.map(e0,
                16 + (has(e0.podAffinityTerm) ? (has(e0.podAffinityTerm.topologyKey) ? size(e0.podAffinityTerm.topologyKey)
                : 0) + (has(e0.podAffinityTerm.labelSelector) ? (has(e0.podAffinityTerm.labelSelector.matchLabels)
                ? [e0.podAffinityTerm.labelSelector.matchLabels.map(e1, 16 + size(e1) + size(bytes(e0.podAffinityTerm.labelSelector.matchLabels[e1])))].map(terms,
                terms.sum())[0] : 0) + (has(e0.podAffinityTerm.labelSelector.matchExpressions) ? [e0.podAffinityTerm.labelSelector.matchExpressions.map(e1,
                16 + (has(e1.key) ? size(e1.key) : 0) + (has(e1.values) ? size(e1.values) * 64 : 0))].map(terms,
                terms.sum())[0] : 0) : 0) + (has(e0.podAffinityTerm.namespaces) ? size(e0.podAffinityTerm.namespaces)
                * 64 : 0) + (has(e0.podAffinityTerm.namespaceSelector) ? (has(e0.podAffinityTerm.namespaceSelector.matchLabels)
                ? [e0.podAffinityTerm.namespaceSelector.matchLabels.map(e1, 16 + size(e1) + size(bytes(e0.podAffinityTerm.namespaceSelector.matchLabels[e1])))].map(terms,
                terms.sum())[0] : 0) + (has(e0.podAffinityTerm.namespaceSelector.matchExpressions) ? [e0.podAffinityTerm.namespaceSelector.matchExpressions.map(e1,
                16 + (has(e1.key) ? size(e1.key) : 0) + (has(e1.values) ? size(e1.values) * 64 : 0))].map(terms,
                terms.sum())[0] : 0) : 0) + (has(e0.podAffinityTerm.matchLabelKeys) ? [e0.podAffinityTerm.matchLabelKeys.map(e1,
                16 + size(e1))].map(terms, terms.sum())[0] : 0) + (has(e0.podAffinityTerm.mismatchLabelKeys)
                ? [e0.podAffinityTerm.mismatchLabelKeys.map(e1, 16 + size(e1))].map(terms, terms.sum())[0]
                : 0) : 0))].map(terms, terms.sum())[0] : 0) : 0) + (has(self.pod.affinity.podAntiAffinity)
                ? (has(self.pod.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution)
                ? [self.pod.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution.map(e0,
                16 + (has(e0.topologyKey) ? size(e0.topologyKey) : 0) + (has(e0.labelSelector) ? (has(e0.labelSelector.matchLabels)
                ? [e0.labelSelector.matchLabels.map(e1, 16 + size(e1) + size(bytes(e0.labelSelector.matchLabels[e1])))].map(terms,
                terms.sum())[0] : 0) + (has(e0.labelSelector.matchExpressions) ? [e0.labelSelector.matchExpressions.map(e1,
                16 + (has(e1.key) ? size(e1.key) : 0) + (has(e1.values) ? size(e1.values) * 64 : 0))].map(terms,
                terms.sum())[0] : 0) : 0) + (has(e0.namespaces) ? size(e0.namespaces) * 64 : 0) + (has(e0.namespaceSelector)
                ? (has(e0.namespaceSelector.matchLabels) ? [e0.namespaceSelector.matchLabels.map(e1, 16
                + size(e1) + size(bytes(e0.namespaceSelector.matchLabels[e1])))].map(terms, terms.sum())[0]
                : 0) + (has(e0.namespaceSelector.matchExpressions) ? [e0.namespaceSelector.matchExpressions.map(e1,
                16 + (has(e1.key) ? size(e1.key) : 0) + (has(e1.values) ? size(e1.values) * 64 : 0))].map(terms,
                terms.sum())[0] : 0) : 0) + (has(e0.matchLabelKeys) ? [e0.matchLabelKeys.map(e1, 16 +
                size(e1))].map(terms, terms.sum())[0] : 0) + (has(e0.mismatchLabelKeys) ? [e0.mismatchLabelKeys.map(e1,
                16 + size(e1))].map(terms, terms.sum())[0] : 0))].map(terms, terms.sum())[0] : 0) + (has(self.pod.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution)
                ? [self.pod.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution.map(e0,
                16 + (has(e0.podAffinityTerm) ? (has(e0.podAffinityTerm.topologyKey) ? size(e0.podAffinityTerm.topologyKey)
                : 0) + (has(e0.podAffinityTerm.labelSelector) ? (has(e0.podAffinityTerm.labelSelector.matchLabels)
                ? [e0.podAffinityTerm.labelSelector.matchLabels.map(e1, 16 + size(e1) + size(bytes(e0.podAffinityTerm.labelSelector.matchLabels[e1])))].map(terms,
                terms.sum())[0] : 0) + (has(e0.podAffinityTerm.labelSelector.matchExpressions) ? [e0.podAffinityTerm.labelSelector.matchExpressions.map(e1,
                16 + (has(e1.key) ? size(e1.key) : 0) + (has(e1.values) ? size(e1.values) * 64 : 0))].map(terms,
                terms.sum())[0] : 0) : 0) + (has(e0.podAffinityTerm.namespaces) ? size(e0.podAffinityTerm.namespaces)
                * 64 : 0) + (has(e0.podAffinityTerm.namespaceSelector) ? (has(e0.podAffinityTerm.namespaceSelector.matchLabels)
                ? [e0.podAffinityTerm.namespaceSelector.matchLabels.map(e1, 16 + size(e1) + size(bytes(e0.podAffinityTerm.namespaceSelector.matchLabels[e1])))].map(terms,
                terms.sum())[0] : 0) + (has(e0.podAffinityTerm.namespaceSelector.matchExpressions) ? [e0.podAffinityTerm.namespaceSelector.matchExpressions.map(e1,
                16 + (has(e1.key) ? size(e1.key) : 0) + (has(e1.values) ? size(e1.values) * 64 : 0))].map(terms,
                terms.sum())[0] : 0) : 0) + (has(e0.podAffinityTerm.matchLabelKeys) ? [e0.podAffinityTerm.matchLabelKeys.map(e1,
                16 + size(e1))].map(terms, terms.sum())[0] : 0) + (has(e0.podAffinityTerm.mismatchLabelKeys)
                ? [e0.podAffinityTerm.mismatchLabelKeys.map(e1, 16 + size(e1))].map(terms, terms.sum())[0]
                : 0) : 0))].map(terms, terms.sum())[0] : 0) : 0) : 0) + (has(self.pod.imagePullSecrets)
                ? [self.pod.imagePullSecrets.map(e0, 16 + (has(e0.name) ? size(e0.name) : 0))].map(terms,
                terms.sum())[0] : 0) + (has(self.pod.topologySpreadConstraints) ? [self.pod.topologySpreadConstraints.map(e0,
                16 + (has(e0.topologyKey) ? size(e0.topologyKey) : 0) + (has(e0.labelSelector) ? (has(e0.labelSelector.matchLabels)
                ? [e0.labelSelector.matchLabels.map(e1, 16 + size(e1) + size(bytes(e0.labelSelector.matchLabels[e1])))].map(terms,
                terms.sum())[0] : 0) + (has(e0.labelSelector.matchExpressions) ? [e0.labelSelector.matchExpressions.map(e1,
                16 + (has(e1.key) ? size(e1.key) : 0) + (has(e1.values) ? size(e1.values) * 64 : 0))].map(terms,
                terms.sum())[0] : 0) : 0) + (has(e0.matchLabelKeys) ? [e0.matchLabelKeys.map(e1, 16 +
                size(e1))].map(terms, terms.sum())[0] : 0))].map(terms, terms.sum())[0] : 0) + (has(self.pod.securityContext)
                ? (has(self.pod.securityContext.supplementalGroups) ? [self.pod.securityContext.supplementalGroups.map(e0,
                16)].map(terms, terms.sum())[0] : 0) : 0) + (has(self.pod.env) ? [self.pod.env.map(e0,
                16 + (has(e0.name) ? size(e0.name) : 0) + (has(e0.value) ? size(bytes(e0.value)) : 0)
                + (has(e0.valueFrom) ? (has(e0.valueFrom.secretKeyRef) ? (has(e0.valueFrom.secretKeyRef.name)
                ? size(e0.valueFrom.secretKeyRef.name) : 0) + (has(e0.valueFrom.secretKeyRef.key) ? size(e0.valueFrom.secretKeyRef.key)
                : 0) : 0) + (has(e0.valueFrom.configMapKeyRef) ? (has(e0.valueFrom.configMapKeyRef.name)
                ? size(e0.valueFrom.configMapKeyRef.name) : 0) + (has(e0.valueFrom.configMapKeyRef.key)
                ? size(e0.valueFrom.configMapKeyRef.key) : 0) : 0) : 0))].map(terms, terms.sum())[0] :
                0) + (has(self.pod.volumes) ? [self.pod.volumes.map(e0, 16 + (has(e0.name) ? size(e0.name)
                : 0) + (has(e0.configMap) ? (has(e0.configMap.name) ? size(e0.configMap.name) : 0) + (has(e0.configMap.items)
                ? [e0.configMap.items.map(e1, 16 + (has(e1.key) ? size(e1.key) : 0) + (has(e1.path) ?
                size(e1.path) : 0))].map(terms, terms.sum())[0] : 0) : 0) + (has(e0.secret) ? (has(e0.secret.items)
                ? [e0.secret.items.map(e1, 16 + (has(e1.key) ? size(e1.key) : 0) + (has(e1.path) ? size(e1.path)
                : 0))].map(terms, terms.sum())[0] : 0) + (has(e0.secret.secretName) ? size(e0.secret.secretName)
                : 0) : 0) + (has(e0.persistentVolumeClaim) ? (has(e0.persistentVolumeClaim.claimName)
                ? size(e0.persistentVolumeClaim.claimName) : 0) : 0) + (has(e0.hostPath) ? (has(e0.hostPath.path)
                ? size(e0.hostPath.path) : 0) : 0) + (has(e0.csi) ? (has(e0.csi.driver) ? size(e0.csi.driver)
                : 0) + (has(e0.csi.volumeAttributes) ? [e0.csi.volumeAttributes.map(e1, 16 + size(e1)
                + size(bytes(e0.csi.volumeAttributes[e1])))].map(terms, terms.sum())[0] : 0) + (has(e0.csi.nodePublishSecretRef)
                ? (has(e0.csi.nodePublishSecretRef.name) ? size(e0.csi.nodePublishSecretRef.name) : 0)
                : 0) : 0))].map(terms, terms.sum())[0] : 0) + (has(self.pod.sidecars) ? [self.pod.sidecars.map(e0,
                16 + (has(e0.name) ? size(e0.name) : 0) + (has(e0.image) ? size(bytes(e0.image)) : 0)
                + (has(e0.command) ? [e0.command.map(e1, 16 + size(bytes(e1)))].map(terms, terms.sum())[0]
                : 0) + (has(e0.args) ? [e0.args.map(e1, 16 + size(bytes(e1)))].map(terms, terms.sum())[0]
                : 0) + (has(e0.env) ? [e0.env.map(e1, 16 + (has(e1.name) ? size(e1.name) : 0) + (has(e1.value)
                ? size(bytes(e1.value)) : 0) + (has(e1.valueFrom) ? (has(e1.valueFrom.secretKeyRef) ?
                (has(e1.valueFrom.secretKeyRef.name) ? size(e1.valueFrom.secretKeyRef.name) : 0) + (has(e1.valueFrom.secretKeyRef.key)
                ? size(e1.valueFrom.secretKeyRef.key) : 0) : 0) + (has(e1.valueFrom.configMapKeyRef) ?
                (has(e1.valueFrom.configMapKeyRef.name) ? size(e1.valueFrom.configMapKeyRef.name) : 0)
                + (has(e1.valueFrom.configMapKeyRef.key) ? size(e1.valueFrom.configMapKeyRef.key) : 0)
                : 0) : 0))].map(terms, terms.sum())[0] : 0) + (has(e0.ports) ? [e0.ports.map(e1, 16 +
                (has(e1.name) ? size(e1.name) : 0))].map(terms, terms.sum())[0] : 0) + (has(e0.resources)
                ? (has(e0.resources.requests) ? [e0.resources.requests.map(e1, 16 + size(e1))].map(terms,
                terms.sum())[0] : 0) + (has(e0.resources.limits) ? [e0.resources.limits.map(e1, 16 + size(e1))].map(terms,
                terms.sum())[0] : 0) : 0) + (has(e0.volumeMounts) ? [e0.volumeMounts.map(e1, 16 + (has(e1.name)
                ? size(e1.name) : 0) + (has(e1.mountPath) ? size(e1.mountPath) : 0) + (has(e1.subPath)
                ? size(e1.subPath) : 0))].map(terms, terms.sum())[0] : 0))].map(terms, terms.sum())[0]
                : 0) : 0) <= 524288'
              message: 'the spec is larger than 512 KiB: move long values into a ConfigMap or a Secret,
                and select nodes by a label that they share'
            description: The model, and how it is served.
        required:
        - spec
        type: object
