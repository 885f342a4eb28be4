# Generated from the pydantic models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: enginepools.shardlift.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: shardlift.dev
  scope: Namespaced
  names:
    kind: EnginePool
    plural: enginepools
    singular: enginepool
    shortNames:
    - slp
    categories:
    - shardlift
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Pods
      type: integer
      jsonPath: .status.readyReplicas
    - name: Awake
      type: integer
      jsonPath: .status.awakeReplicas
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
        description: Pods that hold GPUs with vLLM imported, in which many models take turns.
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
              engineImage:
                type: string
                description: The image that the pods run, and for which the pool's models are sliced.
                maxLength: 32768
              readyReplicas:
                default: 0
                description: How many pods have imported vLLM.
                type: integer
              awakeReplicas:
                default: 0
                description: How many of them have a model.
                type: integer
              pods:
                description: Each pod's models.
                items:
                  properties:
                    name:
                      description: The pod.
                      type: string
                      maxLength: 32768
                    ready:
                      description: Whether it has imported vLLM.
                      type: boolean
                    awake:
                      properties:
                        deployment:
                          description: A ModelDeployment.
                          type: string
                          maxLength: 32768
                        revision:
                          description: One of its revisions.
                          type: string
                          maxLength: 32768
                        since:
                          description: When the pod was given to it.
                          format: date-time
                          type: string
                          maxLength: 32768
                        readyAt:
                          format: date-time
                          type: string
                          description: When it began to answer. Unset while it starts.
                          maxLength: 32768
                        start:
                          enum:
                          - Cold
                          - Warm
                          - Parked
                          type: string
                          description: How it was started.
                        displaced:
                          type: string
                          description: The claim that lost the pod to it.
                          maxLength: 32768
                        blocked:
                          type: boolean
                          description: Set while it cannot start, because the pod is still finishing another
                            model's requests.
                        hasStopped:
                          type: boolean
                          description: Set if it has answered in this pod, and does not now.
                      required:
                      - deployment
                      - revision
                      - since
                      type: object
                      description: The model that it serves or starts.
                    parked:
                      description: The deployments that are asleep in it, the least recently used first.
                      items:
                        type: string
                        maxLength: 32768
                      type: array
                      maxItems: 1024
                  required:
                  - name
                  - ready
                  type: object
                type: array
                maxItems: 1024
              waiting:
                description: Replicas for which the pool has no room.
                items:
                  properties:
                    deployment:
                      description: A ModelDeployment.
                      type: string
                      maxLength: 32768
                    revision:
                      description: One of its revisions.
                      type: string
                      maxLength: 32768
                    replicas:
                      description: How many of its replicas have no pod, or one that is blocked.
                      type: integer
                  required:
                  - deployment
                  - revision
                  - replicas
                  type: object
                type: array
                maxItems: 1024
              failures:
                description: Engines that failed in a pod, and have not been ready since.
                items:
                  properties:
                    deployment:
                      description: A ModelDeployment.
                      type: string
                      maxLength: 32768
                    revision:
                      description: One of its revisions.
                      type: string
                      maxLength: 32768
                    reason:
                      description: Why, in a word.
                      type: string
                      maxLength: 32768
                    message:
                      description: The cause, and what to do.
                      type: string
                      maxLength: 32768
                    pod:
                      type: string
                      description: The pod in which it failed.
                      maxLength: 32768
                    time:
                      format: date-time
                      type: string
                      description: When it failed.
                      maxLength: 32768
                  required:
                  - deployment
                  - revision
                  - reason
                  - message
                  type: object
                type: array
                maxItems: 1024
              restart:
                type: string
                description: The last value of the annotation `shardlift.dev/restart` that the operator
                  has taken up.
                maxLength: 32768
            type: object
            default: {}
          spec:
            properties:
              replicas:
                default: 1
                description: How many pods run. Each has one model awake at a time.
                maximum: 256
                minimum: 0
                type: integer
              gpus:
                default: 1
                description: The GPUs of one pod, and so the most that a replica may use.
                maximum: 256
                minimum: 1
                type: integer
              parked:
                default: 4
                description: The most engines that a pod keeps asleep.
                maximum: 16
                minimum: 0
                type: integer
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
                type: object
                default: {}
                description: The vLLM container.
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
                description: The devices that pods ask for.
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
                description: The pool's pods. Its deployments' own pods and Jobs take these options too.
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
            - message: 'a pool''s engines use the ports from 8100 to 8100 plus parked: give this sidecar
                another port'
              messageExpression: '"''%s'': a pool''s engines use the ports from 8100 to 8100 plus parked:
                give this sidecar another port".replace(''%s'', self.pod.sidecars.filter(entry, !(!has(entry.ports)
                || entry.ports.all(port, (has(port.protocol) && port.protocol == ''UDP'') || !(port.containerPort
                >= 8100 && port.containerPort <= 8100 + self.parked))))[0].name, 1)'
              rule: '!has(self.pod.sidecars) || self.pod.sidecars.all(entry, !has(entry.ports) || entry.ports.all(port,
                (has(port.protocol) && port.protocol == ''UDP'') || !(port.containerPort >= 8100 && port.containerPort
                <= 8100 + self.parked)))'
            - rule: '(has(self.engine) ? (has(self.engine.env) ? [self.engine.env.map(e0, 16 + (has(e0.name)
                ? size(e0.name) : 0) + (has(e0.value) ? size(bytes(e0.value)) : 0) + (has(e0.valueFrom)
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
                ? [self.engine.capabilities.map(e0, 16 + size(e0))].map(terms, terms.sum())[0] : 0) :
                0) + (has(self.loader) ? (has(self.loader.resources) ? (has(self.loader.resources.requests)
                ? [self.loader.resources.requests.map(e0, 16 + size(e0))].map(terms, terms.sum())[0] :
                0) + (has(self.loader.resources.limits) ? [self.loader.resources.limits.map(e0, 16 + size(e0))].map(terms,
                terms.sum())[0] : 0) : 0) : 0) + (has(self.pod) ? (has(self.pod.labels) ? [self.pod.labels.map(e0,
                16 + size(e0) + size(bytes(self.pod.labels[e0])))].map(terms, terms.sum())[0] : 0) + (has(self.pod.annotations)
                ? [self.pod.annotations.map(e0, 16 + size(e0) + size(bytes(self.pod.annotations[e0])))].map(terms,
                terms.sum())[0] : 0) + (has(self.pod.nodeSelector) ? [self.pod.nodeSelector.map(e0, 16
                + size(e0) + size(bytes(self.pod.nodeSelector[e0])))].map(terms, terms.sum())[0] : 0)
                + (has(self.pod.tolerations) ? [self.pod.tolerations.map(e0, 16 + (has(e0.key) ? size(e0.key)
                : 0) + (has(e0.value) ? size(e0.value) : 0))].map(terms, terms.sum())[0] : 0) + (has(self.pod.affinity)
                ? (has(self.pod.affinity.nodeAffinity) ? (has(self.pod.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution)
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
            default:
              replicas: 1
              gpus: 1
              parked: 4
              engine: {}
              gpu:
                enabled: true
                resource: nvidia.com/gpu
                fraction: 1.0
                checkFit: true
              loader:
                bufferSize: 1Gi
                resources: {}
              pod: {}
        required: []
        type: object
