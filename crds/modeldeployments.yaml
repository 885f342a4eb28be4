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
                description: The generation that this status describes.
                type: integer
              phase:
                type: string
                description: Where things stand, in a word.
                maxLength: 32768
              conditions:
                description: Ready, Reconciling and Stalled as kstatus reads them, and the kind's own.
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
                    description: A digest of the fields that were resolved. The source is inspected again
                      when it changes.
                    type: string
                    maxLength: 32768
                  source:
                    description: The source that was inspected.
                    type: string
                    maxLength: 32768
                  facts:
                    description: What its config and headers say.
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
                    description: The content to which each adapter is pinned.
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
                    description: The content to which the draft model is pinned.
                  identityVersion:
                    type: integer
                    description: 2 if the identities tell apart sources whose files have equal sizes and
                      times.
                required:
                - inputs
                - source
                - facts
                type: object
                description: The model as inspection resolved it.
              artifacts:
                description: Each degree's shards.
                items:
                  properties:
                    uri:
                      description: The folder that holds, or will hold, the weights.
                      type: string
                      maxLength: 32768
                    state:
                      description: With Unsliceable, a verified copy of the checkpoint is served.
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
                      description: Why its Job failed.
                      maxLength: 32768
                    repair:
                      properties:
                        attempts:
                          description: How often the folder has been verified since replicas last loaded
                            it.
                          type: integer
                        finishedAt:
                          format: date-time
                          type: string
                          description: When the last attempt succeeded. Unset while it is under way.
                          maxLength: 32768
                      required:
                      - attempts
                      type: object
                      description: Set once a replica has found a checksum that does not match.
                    scratchBytes:
                      type: integer
                      description: The disk that its Job asks for, once a Job has found that it needs
                        more.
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
                      description: The folder that holds, or will hold, the weights.
                      type: string
                      maxLength: 32768
                    state:
                      description: With Unsliceable, a verified copy of the checkpoint is served.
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
                      description: Why its Job failed.
                      maxLength: 32768
                    repair:
                      properties:
                        attempts:
                          description: How often the folder has been verified since replicas last loaded
                            it.
                          type: integer
                        finishedAt:
                          format: date-time
                          type: string
                          description: When the last attempt succeeded. Unset while it is under way.
                          maxLength: 32768
                      required:
                      - attempts
                      type: object
                      description: Set once a replica has found a checksum that does not match.
                    scratchBytes:
                      type: integer
                      description: The disk that its Job asks for, once a Job has found that it needs
                        more.
                  required:
                  - uri
                  - state
                  type: object
                type: array
                description: 'The verified copies that replicas need: of the checkpoint, and of the draft
                  model.'
                maxItems: 1024
              revision:
                type: string
                description: The revision of the pods that are being rolled out or serve.
                maxLength: 32768
              readyRevision:
                type: string
                description: 'The last good revision: the latest of which a replica has answered.'
                maxLength: 32768
              maxLength:
                type: integer
                description: The longest context in tokens, as a replica of `readyRevision` has reported
                  it.
              restart:
                type: string
                description: The last value of the annotation `shardlift.dev/restart` that the operator
                  has taken up.
                maxLength: 32768
              selector:
                type: string
                description: Selects one pod of each replica, for the scale subresource.
                maxLength: 32768
              schedule:
                properties:
                  minReplicas:
                    description: What the windows that are open, or about to, ask for. 0 if there is none.
                    type: integer
                  leadSeconds:
                    description: How long before a window opens its replicas are started.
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
                description: Where `scaling.schedules` stand.
              desiredReplicas:
                type: integer
                description: How many replicas should run.
              replicas:
                default: 0
                description: How many exist, starting or ready.
                type: integer
              readyReplicas:
                default: 0
                description: How many answer requests.
                type: integer
              updatedReplicas:
                default: 0
                description: How many answer requests and are of `revision`.
                type: integer
              unansweredSince:
                format: date-time
                type: string
                description: Since when a replica has been wanted and none has answered.
                maxLength: 32768
              transfer:
                properties:
                  bytesDone:
                    description: Verified so far.
                    type: integer
                  bytesTotal:
                    description: To be streamed in all.
                    type: integer
                required:
                - bytesDone
                - bytesTotal
                type: object
                description: How far the replicas that are starting have got with their weights.
              lastScaling:
                properties:
                  time:
                    description: When it was taken.
                    format: date-time
                    type: string
                    maxLength: 32768
                  fromReplicas:
                    description: The count before.
                    type: integer
                  toReplicas:
                    description: The count after.
                    type: integer
                  reason:
                    description: Why, in a word.
                    type: string
                    maxLength: 32768
                  message:
                    description: The numbers behind it.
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
                    description: The pod that was measured.
                    type: string
                    maxLength: 32768
                  time:
                    description: When it became ready.
                    format: date-time
                    type: string
                    maxLength: 32768
                  kind:
                    default: Cold
                    description: In a new pod, as a fork in a pool's pod, or by waking an engine that
                      was parked there.
                    enum:
                    - Cold
                    - Warm
                    - Parked
                    type: string
                  totalSeconds:
                    description: From the pod's creation, or its assignment in a pool, until it was ready.
                    type: number
                  phases:
                    additionalProperties:
                      type: number
                    description: Seconds by phase. The transfer overlaps the other phases.
                    type: object
                    maxProperties: 1024
                  compileCache:
                    enum:
                    - Hit
                    - Miss
                    type: string
                    description: Whether vLLM loaded its compiled model, or compiled. Absent if it did
                      neither.
                  speedUpsLeftOut:
                    items:
                      type: string
                      maxLength: 32768
                    type: array
                    description: The speed-ups that did not apply to this engine, each with the cause.
                    maxItems: 1024
                  workers:
                    enum:
                    - Forked
                    - Spawned
                    - Ray
                    type: string
                    description: How vLLM's workers were started. Forked ones need not import vLLM again.
                  whySpawned:
                    type: string
                    description: Why they could not be forked.
                    maxLength: 32768
                  whyNotWoken:
                    type: string
                    description: Why the model was started afresh in a pool, although it had a parked
                      engine.
                    maxLength: 32768
                  bytesFromCache:
                    type: integer
                    description: With `loader.cache`, what the pod read from the node cache.
                  bytesFromStore:
                    type: integer
                    description: With `loader.cache`, what it read from the store.
                required:
                - pod
                - time
                - totalSeconds
                - phases
                type: object
                description: How long the last replica took to start.
              lastHang:
                properties:
                  pod:
                    description: The pod that stopped answering.
                    type: string
                    maxLength: 32768
                  time:
                    description: When that was noticed.
                    format: date-time
                    type: string
                    maxLength: 32768
                  reason:
                    description: EngineHung if vLLM was ended for it, or PodUnresponsive if the pod only
                      turned unready.
                    type: string
                    maxLength: 32768
                  message:
                    description: What was seen, and what to do.
                    type: string
                    maxLength: 32768
                required:
                - pod
                - time
                - reason
                - message
                type: object
                description: The last replica that hung.
              gate:
                properties:
                  inputs:
                    description: A digest of the revision and the gate's settings.
                    type: string
                    maxLength: 32768
                  passed:
                    description: Whether the candidate met the thresholds.
                    type: boolean
                  message:
                    description: The scores against the thresholds.
                    type: string
                    maxLength: 32768
                  scores:
                    description: What the candidate scored.
                    items:
                      properties:
                        task:
                          description: The task or group.
                          type: string
                          maxLength: 32768
                        metric:
                          description: The metric, with its filter if the task has one.
                          type: string
                          maxLength: 32768
                        value:
                          description: The score.
                          type: number
                        stderr:
                          type: number
                          description: Its standard error.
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
                description: The last verdict of `rollout.gate`.
            type: object
            default: {}
          spec:
            properties:
              model:
                properties:
                  source:
                    description: 'A checkpoint or a ready-made artifact: `hf://owner/name`, `s3://bucket/path`,
                      `gs://bucket/path`, `az://container/path`, `pvc://claim/path`, or `store://path`
                      in the namespace''s part of the store.'
                    maxLength: 1024
                    type: string
                  revision:
                    maxLength: 255
                    minLength: 1
                    type: string
                    description: A hub branch, tag or commit. It is resolved to a commit once, and that
                      commit is served.
                  servedName:
                    maxLength: 253
                    pattern: ^[A-Za-z0-9][-A-Za-z0-9_./:]*$
                    type: string
                    description: The model name that clients ask for. By default the object's name.
                  task:
                    default: Generate
                    description: What the model is served for.
                    enum:
                    - Generate
                    - Embed
                    - Rerank
                    - Classify
                    - Transcribe
                    type: string
                  dtype:
                    default: auto
                    description: The type of the weights. `auto` follows the checkpoint.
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
                    description: The most tokens in a request, answer included. By default the model's
                      own limit.
                  trustRemoteCode:
                    default: false
                    description: Let the checkpoint run its own code.
                    type: boolean
                  secretRef:
                    properties:
                      name:
                        description: The object's name, in the same namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                    description: A Secret with `HF_*`, `AWS_*`, `GOOGLE_*` or `AZURE_*` keys, used for
                      the source alone.
                  adapters:
                    description: LoRA adapters to serve beside the model. Once there is one, they change
                      with no restart.
                    items:
                      properties:
                        name:
                          description: The model name under which clients reach the adapter.
                          maxLength: 253
                          pattern: ^[A-Za-z0-9][-A-Za-z0-9_./:]*$
                          type: string
                        source:
                          description: Where the LoRA adapter is, in the forms of `model.source`.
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
                        description: Where the draft model is, in the forms of `model.source`.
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
                    description: A draft model for speculative decoding. The rest of `--speculative-config`
                      stays in `engine.args`.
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
                description: What is served.
              parallelism:
                properties:
                  tensor:
                    default: 1
                    description: The tensor-parallel degree.
                    maximum: 256
                    minimum: 1
                    type: integer
                  pipeline:
                    default: 1
                    description: The number of pipeline stages.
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
                    description: The pods over which a replica's tensor x pipeline x context GPUs are
                      spread.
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
                    description: When false, no shards are made and the source is served as it is.
                    type: boolean
                  tensorParallelDegrees:
                    description: Further degrees to keep ready. Serving does not wait for them.
                    items:
                      maximum: 256
                      minimum: 1
                      type: integer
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
                        description: As in a container.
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
                        description: As in a container.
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
                    description: The resources of the container that slices.
                  scratch:
                    maxLength: 32
                    minimum: 0
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                    x-kubernetes-int-or-string: true
                    description: The disk that a Job asks for. By default 256Mi, and more where the source
                      is not safetensors or vLLM computes large tensors.
                  scratchClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: A StorageClass from which each Job takes that disk, instead of from its
                      node.
                  nodeSelector:
                    additionalProperties:
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: a label's value must be up to 63 letters, digits, -, _ and ., and begin
                          and end with a letter or digit
                        rule: self.matches(r'^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$')
                    description: Where the Jobs that inspect and slice run.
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
                description: How shards are made.
              gpu:
                properties:
                  enabled:
                    default: true
                    description: When false, pods ask for no GPU.
                    type: boolean
                  resource:
                    default: nvidia.com/gpu
                    description: The extended resource that stands for one GPU, time slice, MPS share
                      or MIG device.
                    maxLength: 253
                    pattern: ^[-a-z0-9.]+/[-A-Za-z0-9_.+]+$
                    type: string
                  fraction:
                    default: 1.0
                    description: The share of the device's memory that one replica may use.
                    exclusiveMinimum: true
                    maximum: 1
                    type: number
                    minimum: 0
                  memory:
                    maxLength: 32
                    minimum: 0
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                    x-kubernetes-int-or-string: true
                    description: One device's memory, for the check that the model fits. By default from
                      node labels.
                  checkFit:
                    default: true
                    description: When false, a model is started even if it seems not to fit the device's
                      memory.
                    type: boolean
                  claimTemplateName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: A ResourceClaimTemplate for all the GPUs of one pod. It takes the place
                      of `resource`.
                type: object
                x-kubernetes-validations:
                - message: 'claimTemplateName asks for GPUs: remove it, or set enabled: true'
                  rule: self.enabled || !has(self.claimTemplateName)
                default:
                  enabled: true
                  resource: nvidia.com/gpu
                  fraction: 1.0
                  checkFit: true
                description: The devices that replicas ask for.
              engine:
                properties:
                  image:
                    maxLength: 512
                    pattern: ^\S+$
                    type: string
                    description: A stock vLLM image. By default the chart's.
                  env:
                    description: Further environment variables.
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
                          description: Its value, taken literally.
                        valueFrom:
                          properties:
                            secretKeyRef:
                              properties:
                                name:
                                  description: The object's name, in the same namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                key:
                                  description: The key that holds the value.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                              description: A key of a Secret.
                            configMapKeyRef:
                              properties:
                                name:
                                  description: The object's name, in the same namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                key:
                                  description: The key that holds the value.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                              description: A key of a ConfigMap.
                          type: object
                          x-kubernetes-validations:
                          - message: set exactly one of secretKeyRef and configMapKeyRef
                            rule: has(self.secretKeyRef) != has(self.configMapKeyRef)
                          description: Where its value comes from instead.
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
                        description: As in a container.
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
                        description: As in a container.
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
                    description: The engine container's resources, apart from GPUs. By default the requests
                      grow with the pod's GPUs and weights.
                  apiKeySecretRef:
                    properties:
                      name:
                        description: The object's name, in the same namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      key:
                        description: The key that holds the value.
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                    description: The API key that clients must send.
                  volumeMounts:
                    description: Where the engine sees some of `pod.volumes`.
                    items:
                      properties:
                        name:
                          description: One of `pod.volumes`.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        mountPath:
                          description: Where it appears.
                          maxLength: 255
                          pattern: ^/\.?[^/.:][^/:]*(/\.?[^/.:][^/:]*)*/?$
                          type: string
                        subPath:
                          maxLength: 255
                          pattern: ^\.?[^/.:][^/:]*(/\.?[^/.:][^/:]*)*/?$
                          type: string
                          description: The only file or folder of it that appears.
                        readOnly:
                          type: boolean
                          description: As in a container.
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
                    description: 'Linux capabilities, such as IPC_LOCK for RDMA. They leave the `restricted`
                      Pod Security level, and take effect only with `pod.securityContext.runAsUser: 0`.'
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
                    description: How vLLM runs its workers. By default Native on one node and Ray across
                      nodes.
                  args:
                    description: Further arguments of `vllm serve`. Those that a field stands for are
                      refused.
                    items:
                      maxLength: 2048
                      type: string
                    maxItems: 64
                    type: array
                  fastStart:
                    default: true
                    description: When false, vLLM is started without the speed-ups that use its private
                      names.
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
                    description: The memory through which weights stream to the engine.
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
                        description: As in a container.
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
                        description: As in a container.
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
                    description: The loader container's resources. Its memory must cover the buffer.
                  cache:
                    properties:
                      volume:
                        description: 'One of `pod.volumes`: a `hostPath`, `persistentVolumeClaim` or `csi`
                          that the pod''s user may write to. Only the loader mounts it.'
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      size:
                        description: The most that is kept there, for all the deployments that share it.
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
                    description: 'The node cache: a volume that keeps verified chunks for later starts.'
                type: object
                x-kubernetes-validations:
                - message: bufferSize must be at least 64Mi
                  rule: quantity(string(self.bufferSize)).compareTo(quantity('64Mi')) >= 0
                default:
                  bufferSize: 1Gi
                  resources: {}
                description: The container that streams the weights.
              scaling:
                properties:
                  minReplicas:
                    default: 1
                    description: The fewest replicas. With 0, an idle model gives back its GPUs. `kubectl
                      scale` sets it.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  maxReplicas:
                    maximum: 10000
                    minimum: 1
                    type: integer
                    description: The most replicas. By default the fewest that apply at the time, and
                      at least 1.
                  targetRequests:
                    default: 16
                    description: The running and waiting requests that one replica should carry.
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
                    description: How long there must be no request before the last replica is removed.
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
                    description: Recurring windows in which `minReplicas` is raised. Where they overlap,
                      the highest holds.
                    items:
                      properties:
                        cron:
                          description: When a window opens, such as `0 8 * * MON-FRI`. Replicas are started
                            ahead of that.
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - message: must be a minute, hour, day, month and weekday that occur, with ranges
                              that run upwards, such as '0 8 * * MON-FRI'
                            rule: self.matches(r'^\s*(@hourly|@daily|@weekly|@monthly|@yearly|(?i:([*]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[0-9]+)?(,([*]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/[0-9]+)?)*\s+([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[0-9]+)?(,([*]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[0-9]+)?)*\s+([*]|(0?[1-9]|[12][0-9]|3[01]|LW?)(-(0?[1-9]|[12][0-9]|3[01]|LW?))?)(/[0-9]+)?(,([*]|(0?[1-9]|[12][0-9]|3[01]|LW?)(-(0?[1-9]|[12][0-9]|3[01]|LW?))?)(/[0-9]+)?)*\s+([*]|(0?[1-9]|1[0-2]|[A-Z]{3})(-(0?[1-9]|1[0-2]|[A-Z]{3}))?)(/[0-9]+)?(,([*]|(0?[1-9]|1[0-2]|[A-Z]{3})(-(0?[1-9]|1[0-2]|[A-Z]{3}))?)(/[0-9]+)?)*\s+([*]|([0-7]L|(0?[0-7]|[A-Z]{3})(#[1-5])?)(-([0-7]L|(0?[0-7]|[A-Z]{3})(#[1-5])?))?)(/[0-9]+)?(,([*]|([0-7]L|(0?[0-7]|[A-Z]{3})(#[1-5])?)(-([0-7]L|(0?[0-7]|[A-Z]{3})(#[1-5])?))?)(/[0-9]+)?)*))\s*$')
                        durationMinutes:
                          description: How long it stays open.
                          maximum: 44640
                          minimum: 1
                          type: integer
                        timeZone:
                          default: UTC
                          description: The zone of `cron`, such as `Europe/Berlin`.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be a name from the IANA time zone database, such as Europe/Berlin
                            rule: self.matches('^[A-Z]') && self != 'Local' && timestamp(0).getHours(self)
                              >= 0
                        minReplicas:
                          description: The fewest replicas while it is open.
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
                description: How many replicas run.
              routing:
                properties:
                  policy:
                    default: Service
                    description: How requests are spread. With all but Service, they wait in a router
                      until a replica can start them.
                    enum:
                    - Service
                    - LeastLoaded
                    - PrefixAware
                    type: string
                type: object
                default: {}
                description: How requests reach them.
              service:
                properties:
                  type:
                    default: ClusterIP
                    description: 'The last two open the model beyond the cluster: require a key too.'
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                  annotations:
                    additionalProperties:
                      maxLength: 8192
                      type: string
                    description: Added to the Service, as for a cloud's load balancer.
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
                    description: How long a stopping pod goes on taking requests, while load balancers
                      learn that it is gone. By default 5, and 60 for a LoadBalancer.
                type: object
                default: {}
                description: The Service that clients call.
              rollout:
                properties:
                  maxSurge:
                    default: 1
                    description: Extra replicas during an update. With 0, one old replica at a time makes
                      room first.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  maxUnavailable:
                    default: 0
                    description: Replicas that may be missing during an update. At least 1 when `maxSurge`
                      is 0.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  drainSeconds:
                    default: 120
                    description: How long a replica that is being removed may go on to finish its requests.
                    maximum: 604800
                    minimum: 0
                    type: integer
                  gate:
                    properties:
                      tasks:
                        description: Tasks of lm-evaluation-harness, such as mmlu and gsm8k, or your own
                          from taskFiles.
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
                                description: The object's name, in the same namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                            required:
                            - name
                            type: object
                            description: A ConfigMap whose keys are the files' names.
                          source:
                            maxLength: 1024
                            type: string
                            description: A folder, store://path, for what is too large for a ConfigMap.
                              Both may be given.
                        type: object
                        x-kubernetes-validations:
                        - message: source must look like store://path
                          rule: '!has(self.source) || self.source.matches(r''^(store://[^/\x00-\x1f][^\x00-\x1f]*)$'')'
                        - message: 'source must not hold a . or .. segment: give the path in full'
                          rule: '!has(self.source) || !self.source.matches(r''/\.\.?(/|$)'')'
                        description: Your own tasks' YAML files, with their data beside them.
                      endpoint:
                        default: Completions
                        description: Chat applies the model's chat template, and suits only tasks that
                          generate text.
                        enum:
                        - Completions
                        - Chat
                        type: string
                      limit:
                        minimum: 1
                        type: integer
                        description: The most examples to take from each task.
                      fewShot:
                        maximum: 256
                        minimum: 0
                        type: integer
                        description: Solved examples in each prompt, instead of the task's own number.
                      parallelism:
                        default: 32
                        description: Requests in flight, over all replicas.
                        maximum: 4096
                        minimum: 1
                        type: integer
                      temperature:
                        maximum: 2
                        minimum: 0
                        type: number
                        description: For tasks that generate text, instead of the task's own setting.
                      topP:
                        exclusiveMinimum: true
                        maximum: 1
                        type: number
                        description: For tasks that generate text, instead of the task's own setting.
                        minimum: 0
                      thresholds:
                        description: The evaluation passes when all are met.
                        items:
                          properties:
                            task:
                              description: A task or group, or one of a group's tasks.
                              maxLength: 128
                              pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.:+=@]*$
                              type: string
                            metric:
                              description: 'Such as acc. It holds for all of a task''s filters, or for
                                one: exact_match,strict-match.'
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
                        description: 'For the harness: HF_TOKEN for a gated data set, HF_ENDPOINT for
                          a mirror.'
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
                              description: Its value, taken literally.
                            valueFrom:
                              properties:
                                secretKeyRef:
                                  properties:
                                    name:
                                      description: The object's name, in the same namespace.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      type: string
                                    key:
                                      description: The key that holds the value.
                                      maxLength: 253
                                      pattern: ^[-._a-zA-Z0-9]+$
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                                  description: A key of a Secret.
                                configMapKeyRef:
                                  properties:
                                    name:
                                      description: The object's name, in the same namespace.
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                      type: string
                                    key:
                                      description: The key that holds the value.
                                      maxLength: 253
                                      pattern: ^[-._a-zA-Z0-9]+$
                                      type: string
                                  required:
                                  - name
                                  - key
                                  type: object
                                  description: A key of a ConfigMap.
                              type: object
                              x-kubernetes-validations:
                              - message: set exactly one of secretKeyRef and configMapKeyRef
                                rule: has(self.secretKeyRef) != has(self.configMapKeyRef)
                              description: Where its value comes from instead.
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
                            description: As in a container.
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
                            description: As in a container.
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
                        description: Of the harness's container.
                    required:
                    - tasks
                    type: object
                    description: An evaluation that a new spec must pass, on one candidate replica, before
                      it serves.
                type: object
                x-kubernetes-validations:
                - message: 'a gate with no thresholds stops nothing: add gate.thresholds'
                  rule: '!has(self.gate) || (has(self.gate.thresholds) && size(self.gate.thresholds) >
                    0)'
                default:
                  maxSurge: 1
                  maxUnavailable: 0
                  drainSeconds: 120
                description: How replicas are replaced.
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
                    description: Added to the pods.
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
                    description: Added to the pods.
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
                    description: As in a pod.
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
                    description: As in a pod.
                    items:
                      properties:
                        key:
                          maxLength: 317
                          pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                          description: The taint's key.
                        operator:
                          enum:
                          - Exists
                          - Equal
                          type: string
                          description: How the value is matched.
                        value:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                          description: The taint's value.
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                          description: The taint's effect.
                        tolerationSeconds:
                          type: integer
                          description: How long a NoExecute taint is borne.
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
                                description: A node must match one of these. An empty term matches no
                                  node.
                                items:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: A label of the node.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label's value is compared.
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
                                            description: What it is compared with.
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
                                      description: Requirements of the node's labels. All must hold.
                                      nullable: true
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            description: The only field by which Kubernetes selects nodes.
                                            type: string
                                            enum:
                                            - metadata.name
                                          operator:
                                            description: Whether the node must or must not have the name.
                                            enum:
                                            - In
                                            - NotIn
                                            type: string
                                          values:
                                            description: One name.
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
                                      description: Requirements of the node's name. All must hold.
                                      nullable: true
                                  type: object
                                maxItems: 64
                                minItems: 1
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                            description: The only nodes that may be used.
                            nullable: true
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                weight:
                                  description: What a node that matches gains.
                                  maximum: 100
                                  minimum: 1
                                  type: integer
                                preference:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: A label of the node.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label's value is compared.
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
                                            description: What it is compared with.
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
                                      description: Requirements of the node's labels. All must hold.
                                      nullable: true
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            description: The only field by which Kubernetes selects nodes.
                                            type: string
                                            enum:
                                            - metadata.name
                                          operator:
                                            description: Whether the node must or must not have the name.
                                            enum:
                                            - In
                                            - NotIn
                                            type: string
                                          values:
                                            description: One name.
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
                                      description: Requirements of the node's name. All must hold.
                                      nullable: true
                                  type: object
                                  description: The nodes that are preferred.
                                  nullable: true
                              required:
                              - weight
                              type: object
                            maxItems: 64
                            type: array
                            description: The nodes that are tried first.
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
                                  description: The label that nodes share if they count as one place.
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
                                      description: Labels that must all be there.
                                      nullable: true
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: A label.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label's value is compared.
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
                                            description: What it is compared with.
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
                                      description: Requirements that must all hold.
                                      nullable: true
                                  type: object
                                  description: The other pods.
                                  nullable: true
                                namespaces:
                                  items:
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  maxItems: 1024
                                  type: array
                                  description: Their namespaces. By default the pod's own.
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
                                      description: Labels that must all be there.
                                      nullable: true
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: A label.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label's value is compared.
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
                                            description: What it is compared with.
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
                                      description: Requirements that must all hold.
                                      nullable: true
                                  type: object
                                  description: Further namespaces, by label.
                                  nullable: true
                                matchLabelKeys:
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 32
                                  type: array
                                  description: Labels in which the other pods must agree with this one.
                                  nullable: true
                                mismatchLabelKeys:
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 32
                                  type: array
                                  description: Labels in which they must differ from it.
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
                            description: Terms that must all hold.
                            nullable: true
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                weight:
                                  description: How much the term counts.
                                  maximum: 100
                                  minimum: 1
                                  type: integer
                                podAffinityTerm:
                                  properties:
                                    topologyKey:
                                      description: The label that nodes share if they count as one place.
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
                                          description: Labels that must all be there.
                                          nullable: true
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                description: A label.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How the label's value is compared.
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
                                                description: What it is compared with.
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
                                          description: Requirements that must all hold.
                                          nullable: true
                                      type: object
                                      description: The other pods.
                                      nullable: true
                                    namespaces:
                                      items:
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      maxItems: 1024
                                      type: array
                                      description: Their namespaces. By default the pod's own.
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
                                          description: Labels that must all be there.
                                          nullable: true
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                description: A label.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How the label's value is compared.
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
                                                description: What it is compared with.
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
                                          description: Requirements that must all hold.
                                          nullable: true
                                      type: object
                                      description: Further namespaces, by label.
                                      nullable: true
                                    matchLabelKeys:
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 32
                                      type: array
                                      description: Labels in which the other pods must agree with this
                                        one.
                                      nullable: true
                                    mismatchLabelKeys:
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 32
                                      type: array
                                      description: Labels in which they must differ from it.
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
                                  description: The other pods, and what counts as beside them.
                              required:
                              - weight
                              - podAffinityTerm
                              type: object
                            maxItems: 64
                            type: array
                            description: Terms that hold where they can.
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
                                  description: The label that nodes share if they count as one place.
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
                                      description: Labels that must all be there.
                                      nullable: true
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: A label.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label's value is compared.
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
                                            description: What it is compared with.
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
                                      description: Requirements that must all hold.
                                      nullable: true
                                  type: object
                                  description: The other pods.
                                  nullable: true
                                namespaces:
                                  items:
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  maxItems: 1024
                                  type: array
                                  description: Their namespaces. By default the pod's own.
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
                                      description: Labels that must all be there.
                                      nullable: true
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            description: A label.
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                          operator:
                                            description: How the label's value is compared.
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
                                            description: What it is compared with.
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
                                      description: Requirements that must all hold.
                                      nullable: true
                                  type: object
                                  description: Further namespaces, by label.
                                  nullable: true
                                matchLabelKeys:
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 32
                                  type: array
                                  description: Labels in which the other pods must agree with this one.
                                  nullable: true
                                mismatchLabelKeys:
                                  items:
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  maxItems: 32
                                  type: array
                                  description: Labels in which they must differ from it.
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
                            description: Terms that must all hold.
                            nullable: true
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                weight:
                                  description: How much the term counts.
                                  maximum: 100
                                  minimum: 1
                                  type: integer
                                podAffinityTerm:
                                  properties:
                                    topologyKey:
                                      description: The label that nodes share if they count as one place.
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
                                          description: Labels that must all be there.
                                          nullable: true
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                description: A label.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How the label's value is compared.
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
                                                description: What it is compared with.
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
                                          description: Requirements that must all hold.
                                          nullable: true
                                      type: object
                                      description: The other pods.
                                      nullable: true
                                    namespaces:
                                      items:
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      maxItems: 1024
                                      type: array
                                      description: Their namespaces. By default the pod's own.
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
                                          description: Labels that must all be there.
                                          nullable: true
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                description: A label.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How the label's value is compared.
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
                                                description: What it is compared with.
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
                                          description: Requirements that must all hold.
                                          nullable: true
                                      type: object
                                      description: Further namespaces, by label.
                                      nullable: true
                                    matchLabelKeys:
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 32
                                      type: array
                                      description: Labels in which the other pods must agree with this
                                        one.
                                      nullable: true
                                    mismatchLabelKeys:
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      maxItems: 32
                                      type: array
                                      description: Labels in which they must differ from it.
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
                                  description: The other pods, and what counts as beside them.
                              required:
                              - weight
                              - podAffinityTerm
                              type: object
                            maxItems: 64
                            type: array
                            description: Terms that hold where they can.
                            nullable: true
                        type: object
                        description: Which pods to keep away from.
                        nullable: true
                    type: object
                    description: As in a pod.
                  serviceAccountName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: The identity with which pods reach the store, where workload identity
                      is used.
                  priorityClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: As in a pod.
                  runtimeClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: As in a pod.
                  imagePullSecrets:
                    description: As in a pod.
                    items:
                      properties:
                        name:
                          description: The object's name, in the same namespace.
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
                    description: As in a pod.
                  topologySpreadConstraints:
                    items:
                      properties:
                        topologyKey:
                          description: The label that nodes share if they count as one place.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        maxSkew:
                          description: How many more pods one place may have than another.
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                        whenUnsatisfiable:
                          description: Whether the constraint must hold.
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
                              description: Labels that must all be there.
                              nullable: true
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    description: A label.
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  operator:
                                    description: How the label's value is compared.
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
                                    description: What it is compared with.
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
                              description: Requirements that must all hold.
                              nullable: true
                          type: object
                          description: The pods that are counted. By default the resource's own.
                          nullable: true
                        matchLabelKeys:
                          items:
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                          maxItems: 32
                          type: array
                          description: Labels in which they must agree with this one.
                          nullable: true
                        minDomains:
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                          description: The fewest places that must be in use.
                          nullable: true
                        nodeAffinityPolicy:
                          enum:
                          - Honor
                          - Ignore
                          type: string
                          description: Whether only the nodes that the pod selects count.
                          nullable: true
                        nodeTaintsPolicy:
                          enum:
                          - Honor
                          - Ignore
                          type: string
                          description: Whether only the nodes that the pod tolerates count.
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
                    description: As in a pod. They replace the soft spread over nodes and zones, and `[]`
                      turns it off.
                  securityContext:
                    properties:
                      runAsUser:
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                        description: By default the chart's `pods.user`. 0 leaves the `restricted` Pod
                          Security level.
                      runAsGroup:
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                        description: By default the chart's `pods.user`.
                      fsGroup:
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                        description: The group that is given writable volumes.
                      supplementalGroups:
                        description: Further groups, such as one that may read a shared file system.
                        items:
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        maxItems: 32
                        type: array
                    type: object
                    description: Who the containers run as.
                  env:
                    description: For every container. A container's own `env` wins.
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
                          description: Its value, taken literally.
                        valueFrom:
                          properties:
                            secretKeyRef:
                              properties:
                                name:
                                  description: The object's name, in the same namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                key:
                                  description: The key that holds the value.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                              description: A key of a Secret.
                            configMapKeyRef:
                              properties:
                                name:
                                  description: The object's name, in the same namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                key:
                                  description: The key that holds the value.
                                  maxLength: 253
                                  pattern: ^[-._a-zA-Z0-9]+$
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                              description: A key of a ConfigMap.
                          type: object
                          x-kubernetes-validations:
                          - message: set exactly one of secretKeyRef and configMapKeyRef
                            rule: has(self.secretKeyRef) != has(self.configMapKeyRef)
                          description: Where its value comes from instead.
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
                    description: For `engine.volumeMounts`, `loader.cache` and sidecars.
                    items:
                      properties:
                        name:
                          description: What mounts call it.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        configMap:
                          properties:
                            name:
                              description: The object's name, in the same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            items:
                              description: The only keys that become files. By default all, under their
                                own names.
                              items:
                                properties:
                                  key:
                                    description: A key.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                  path:
                                    description: Its file in the volume.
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
                              description: The files' permissions.
                            optional:
                              type: boolean
                              description: Start without it if it is missing.
                          required:
                          - name
                          type: object
                          description: A ConfigMap's keys as files.
                        secret:
                          properties:
                            items:
                              description: The only keys that become files. By default all, under their
                                own names.
                              items:
                                properties:
                                  key:
                                    description: A key.
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                                    type: string
                                  path:
                                    description: Its file in the volume.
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
                              description: The files' permissions.
                            optional:
                              type: boolean
                              description: Start without it if it is missing.
                            secretName:
                              description: The Secret's name, in the same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - secretName
                          type: object
                          description: A Secret's keys as files.
                        persistentVolumeClaim:
                          properties:
                            claimName:
                              description: The claim's name, in the same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            readOnly:
                              type: boolean
                              description: As in a pod.
                          required:
                          - claimName
                          type: object
                          description: A claim, which all replicas share.
                        emptyDir:
                          properties:
                            medium:
                              enum:
                              - ''
                              - Memory
                              type: string
                              description: By default the node's disk.
                            sizeLimit:
                              maxLength: 32
                              minimum: 0
                              pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$
                              x-kubernetes-int-or-string: true
                              description: As in a pod.
                          type: object
                          description: A folder that lasts as long as the pod.
                        hostPath:
                          properties:
                            path:
                              description: On the node.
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
                              description: What must be there.
                          required:
                          - path
                          type: object
                          description: A path of the node. It leaves the `restricted` Pod Security level.
                        csi:
                          properties:
                            driver:
                              description: As in a pod.
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            readOnly:
                              type: boolean
                              description: As in a pod.
                            volumeAttributes:
                              additionalProperties:
                                maxLength: 2048
                                type: string
                              description: As the driver documents them.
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
                                  description: The object's name, in the same namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - name
                              type: object
                              description: A Secret for the driver.
                          required:
                          - driver
                          type: object
                          description: What a CSI driver provides for one pod.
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
                    description: Further containers. They start before the main one and stop after it.
                    items:
                      properties:
                        name:
                          description: The container's name.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        image:
                          description: As in a container.
                          maxLength: 512
                          pattern: ^\S+$
                          type: string
                        command:
                          description: As in a container.
                          items:
                            maxLength: 8192
                            type: string
                          maxItems: 32
                          type: array
                        args:
                          description: As in a container.
                          items:
                            maxLength: 8192
                            type: string
                          maxItems: 32
                          type: array
                        env:
                          description: Its environment variables.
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
                                description: Its value, taken literally.
                              valueFrom:
                                properties:
                                  secretKeyRef:
                                    properties:
                                      name:
                                        description: The object's name, in the same namespace.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        type: string
                                      key:
                                        description: The key that holds the value.
                                        maxLength: 253
                                        pattern: ^[-._a-zA-Z0-9]+$
                                        type: string
                                    required:
                                    - name
                                    - key
                                    type: object
                                    description: A key of a Secret.
                                  configMapKeyRef:
                                    properties:
                                      name:
                                        description: The object's name, in the same namespace.
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        type: string
                                      key:
                                        description: The key that holds the value.
                                        maxLength: 253
                                        pattern: ^[-._a-zA-Z0-9]+$
                                        type: string
                                    required:
                                    - name
                                    - key
                                    type: object
                                    description: A key of a ConfigMap.
                                type: object
                                x-kubernetes-validations:
                                - message: set exactly one of secretKeyRef and configMapKeyRef
                                  rule: has(self.secretKeyRef) != has(self.configMapKeyRef)
                                description: Where its value comes from instead.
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
                          description: As in a container.
                          items:
                            properties:
                              name:
                                maxLength: 15
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                type: string
                                description: For a Service or a PodMonitor of your own.
                              containerPort:
                                description: Its number.
                                maximum: 65535
                                minimum: 1
                                type: integer
                              protocol:
                                enum:
                                - TCP
                                - UDP
                                type: string
                                description: By default TCP.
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
                              description: As in a container.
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
                              description: As in a container.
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
                          description: As in a container.
                        volumeMounts:
                          description: Where it sees some of `pod.volumes`.
                          items:
                            properties:
                              name:
                                description: One of `pod.volumes`.
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                type: string
                              mountPath:
                                description: Where it appears.
                                maxLength: 255
                                pattern: ^/\.?[^/.:][^/:]*(/\.?[^/.:][^/:]*)*/?$
                                type: string
                              subPath:
                                maxLength: 255
                                pattern: ^\.?[^/.:][^/:]*(/\.?[^/.:][^/:]*)*/?$
                                type: string
                                description: The only file or folder of it that appears.
                              readOnly:
                                type: boolean
                                description: As in a container.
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
                description: The replicas' pods. Jobs and proxies ignore the selector, affinity, spread,
                  scheduler, runtime, volumes and sidecars.
              poolRef:
                properties:
                  name:
                    description: The object's name, in the same namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  overflow:
                    default: true
                    description: While the pool is full, run ordinary pods. When false, wait for one of
                      the pool's.
                    type: boolean
                required:
                - name
                type: object
                description: An EnginePool in whose pods the replicas run. It decides `gpu`, `loader`,
                  `pod` and the engine's container.
              suspend:
                default: false
                description: Stop reconciling and autoscaling. What runs goes on running. At zero replicas,
                  requests are refused.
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
        required:
        - spec
        type: object
