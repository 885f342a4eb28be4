# Generated from the pydantic models by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: modelbatches.shardlift.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: shardlift.dev
  scope: Namespaced
  names:
    kind: ModelBatch
    plural: modelbatches
    singular: modelbatch
    shortNames:
    - slb
    categories:
    - shardlift
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Mode
      type: string
      jsonPath: .spec.mode
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Done
      type: integer
      jsonPath: .status.rows.done
    - name: Failed
      type: integer
      jsonPath: .status.rows.failed
    - name: Total
      type: integer
      jsonPath: .status.rows.total
    - name: Schedule
      type: string
      jsonPath: .spec.schedule
      priority: 1
    - name: Output
      type: string
      jsonPath: .status.output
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
        description: Answers a file of prompts, or indexes a folder of documents, through a ModelDeployment.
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
              run:
                properties:
                  name:
                    description: The run's name. If the output is a folder, the run's file is named after
                      it.
                    type: string
                    maxLength: 32768
                  inputs:
                    description: A digest of the spec with which the run was started.
                    type: string
                    maxLength: 32768
                  finished:
                    default: false
                    description: Whether the run's output is complete.
                    type: boolean
                required:
                - name
                - inputs
                type: object
                description: The latest run.
              rows:
                properties:
                  done:
                    default: 0
                    description: The number of rows that have been answered or, in mode Index, of chunks
                      that have been embedded.
                    type: integer
                  failed:
                    default: 0
                    description: The number of rows that got an error instead of an answer.
                    type: integer
                  total:
                    default: 0
                    description: The number of rows in the input.
                    type: integer
                type: object
                description: The progress of the latest run.
              output:
                type: string
                description: The location of the answers or the index of the last finished run.
                maxLength: 32768
              preview:
                type: string
                description: The location of the HTML preview of the last finished run, or of a later
                  run in which every row failed.
                maxLength: 32768
              nextScheduleTime:
                format: date-time
                type: string
                description: When the next run is due.
                maxLength: 32768
            type: object
            default: {}
            description: The progress and results of the latest run.
          spec:
            properties:
              modelRef:
                properties:
                  name:
                    description: The name of the object, which must be in the same namespace.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                required:
                - name
                type: object
                description: The ModelDeployment that answers the prompts or, in mode Index, embeds the
                  documents.
              mode:
                default: Generate
                description: Generate answers each row of a file. Index builds a search index from a folder
                  of documents, for use in `retrieval`.
                enum:
                - Generate
                - Index
                type: string
              input:
                description: The file of prompts (.txt, .jsonl, .csv, .tsv or .parquet) or, in mode Index,
                  the folder of documents. Write it as `store://path`, `s3://bucket/path`, `gs://bucket/path`,
                  `az://container/path` or `pvc://claim/path`.
                maxLength: 1024
                type: string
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
                description: A Secret with credentials for the input's bucket, if the store's credentials
                  cannot read it.
              output:
                maxLength: 1024
                type: string
                description: Where the results are written, as `store://path`. Each run replaces a .jsonl
                  file or an index. Any other path is a folder that gets one file for each run. By default
                  `store://batches/NAME`.
              column:
                default: prompt
                description: The input's column or JSON field that holds the prompts.
                maxLength: 256
                minLength: 1
                type: string
              template:
                maxLength: 16384
                type: string
                description: A template from which each prompt is built. `{prompt}` is replaced by the
                  row's prompt, `{NAME}` by its column NAME and, with `retrieval`, `{context}` by the
                  retrieved chunks.
              answerSchema:
                maxLength: 16384
                type: string
                description: A JSON Schema, written as a JSON string, that each answer must match.
              maxTokens:
                minimum: 1
                type: integer
                description: The maximum number of tokens in an answer. By default the server's limit,
                  or 256 with `retrieval`.
              temperature:
                maximum: 2
                minimum: 0
                type: number
                description: The sampling temperature. By default the server's.
              retrieval:
                properties:
                  index:
                    description: The index to search, as `store://path`. It is the output of a ModelBatch
                      in mode Index.
                    maxLength: 1024
                    type: string
                  modelRef:
                    properties:
                      name:
                        description: The name of the object, which must be in the same namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                    description: The ModelDeployment of the embedding model with which the index was built.
                  topK:
                    default: 4
                    description: The maximum number of document chunks in one prompt. Fewer are used if
                      more would exceed the model's context length.
                    maximum: 100
                    minimum: 1
                    type: integer
                required:
                - index
                - modelRef
                type: object
                x-kubernetes-validations:
                - message: index must look like store://path
                  rule: self.index.matches(r'^(store://[^/\x00-\x1f][^\x00-\x1f]*)$')
                - message: 'index must not hold a . or .. segment: give the path in full'
                  rule: '!self.index.matches(r''/\.\.?(/|$)'')'
                description: 'Retrieval-augmented generation: adds the most similar chunks of an index
                  to each prompt.'
              chunking:
                properties:
                  size:
                    default: 800
                    description: The maximum number of characters in a chunk. The embedding model ignores
                      text beyond its context length.
                    maximum: 100000
                    minimum: 50
                    type: integer
                  overlap:
                    default: 150
                    description: The maximum number of characters that a chunk shares with the previous
                      one.
                    maximum: 50000
                    minimum: 0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: overlap must be at most half of size
                  rule: self.overlap * 2 <= self.size
                default:
                  size: 800
                  overlap: 150
                description: How documents are split into chunks in mode Index.
              concurrency:
                default: 64
                description: The maximum number of requests in flight, summed over all replicas.
                maximum: 4096
                minimum: 1
                type: integer
              rayAddress:
                maxLength: 512
                pattern: ^ray://[^\s@]+$
                type: string
                description: The address of a Ray cluster whose workers send the requests, as `ray://host:10001`.
                  By default the Job sends them itself, and uses no Ray.
              schedule:
                maxLength: 128
                type: string
                description: A cron expression in UTC. The batch runs at once, and then again at these
                  times.
              env:
                description: Environment variables for the batch's container, such as RAY_AUTH_TOKEN.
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
                      description: The variable's value. It is taken literally, so `$(NAME)` is not expanded.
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
                    - message: a resource must be cpu, memory, ephemeral-storage, hugepages-SIZE or a
                        name with a domain, such as rdma/hca
                      messageExpression: '"''%s'': a resource must be cpu, memory, ephemeral-storage,
                        hugepages-SIZE or a name with a domain, such as rdma/hca".replace(''%s'', self.filter(key,
                        !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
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
                    - message: a resource must be cpu, memory, ephemeral-storage, hugepages-SIZE or a
                        name with a domain, such as rdma/hca
                      messageExpression: '"''%s'': a resource must be cpu, memory, ephemeral-storage,
                        hugepages-SIZE or a name with a domain, such as rdma/hca".replace(''%s'', self.filter(key,
                        !(key.indexOf(''/'') <= 253 && size(key) <= 317 && key.matches(r''^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'')))[0],
                        1)'
                      rule: self.all(key, key.indexOf('/') <= 253 && size(key) <= 317 && key.matches(r'^(cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$'))
                type: object
                description: The resource requests and limits of the batch's container.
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
                description: Options for the Job's pod.
            required:
            - modelRef
            - input
            type: object
            x-kubernetes-validations:
            - message: input must look like store://path or s3://bucket/path or gs://bucket/path or az://container/path
                or pvc://claim/path
              rule: self.input.matches(r'^(store://[^/\x00-\x1f][^\x00-\x1f]*|s3://[-\w.]+(/[^\x00-\x1f]*)?|gs://[-\w.]+(/[^\x00-\x1f]*)?|az://[-a-z0-9]+(/[^\x00-\x1f]*)?|pvc://[a-z0-9]([-a-z0-9.]*[a-z0-9])?(/[^\x00-\x1f]*)?)$')
            - message: 'input must not hold a . or .. segment: give the path in full'
              rule: '!self.input.matches(r''/\.\.?(/|$)'')'
            - message: output must look like store://path
              rule: '!has(self.output) || self.output.matches(r''^(store://[^/\x00-\x1f][^\x00-\x1f]*)$'')'
            - message: 'output must not hold a . or .. segment: give the path in full'
              rule: '!has(self.output) || !self.output.matches(r''/\.\.?(/|$)'')'
            - message: retrieval, template and answerSchema belong to mode Generate
              rule: self.mode == 'Generate' || !(has(self.retrieval) || has(self.template) || has(self.answerSchema))
            - message: 'secretRef is for an s3://, gs:// or az:// input: remove it'
              rule: '!has(self.secretRef) || self.input.matches(''^(s3|gs|az)://'')'
            - rule: '(has(self.env) ? [self.env.map(e0, 16 + (has(e0.name) ? size(e0.name) : 0) + (has(e0.value)
                ? size(bytes(e0.value)) : 0) + (has(e0.valueFrom) ? (has(e0.valueFrom.secretKeyRef) ?
                (has(e0.valueFrom.secretKeyRef.name) ? size(e0.valueFrom.secretKeyRef.name) : 0) + (has(e0.valueFrom.secretKeyRef.key)
                ? size(e0.valueFrom.secretKeyRef.key) : 0) : 0) + (has(e0.valueFrom.configMapKeyRef) ?
                (has(e0.valueFrom.configMapKeyRef.name) ? size(e0.valueFrom.configMapKeyRef.name) : 0)
                + (has(e0.valueFrom.configMapKeyRef.key) ? size(e0.valueFrom.configMapKeyRef.key) : 0)
                : 0) : 0))].map(terms, terms.sum())[0] : 0) + (has(self.resources) ? (has(self.resources.requests)
                ? [self.resources.requests.map(e0, 16 + size(e0))].map(terms, terms.sum())[0] : 0) + (has(self.resources.limits)
                ? [self.resources.limits.map(e0, 16 + size(e0))].map(terms, terms.sum())[0] : 0) : 0)
                + (has(self.pod) ? (has(self.pod.labels) ? [self.pod.labels.map(e0, 16 + size(e0) + size(bytes(self.pod.labels[e0])))].map(terms,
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
            description: The batch's input, model and output.
        required:
        - spec
        type: object
