# A Prometheus rule file. `max by` keeps a pod that is scraped twice from alerting twice.
groups:
  - name: shardlift
    rules:
      - alert: ShardliftOperatorDown
        expr: absent(shardlift_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Shardlift operator is acting, or none is scraped.
          description: Models go on serving, but none scales or wakes from zero. Check the operator's pods.
      - alert: ShardliftStandbyMissing
        expr: max(shardlift_standby_wanted) == 1 unless on () shardlift_leader == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The Shardlift operator has no standby.
          description: Nothing takes over if the leader stops. Check the operator's pods.
      - alert: ShardliftReconcileErrors
        expr: max by (kind) (rate(shardlift_reconcile_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator keeps failing to reconcile a {{ $labels.kind }}.
          description: The operator's log names the object and the cause.
      - alert: ShardliftModelUnavailable
        expr: >-
          max by (deployment_namespace, deployment) (shardlift_ready_replicas) == 0
          and max by (deployment_namespace, deployment) (shardlift_desired_replicas) > 0
        for: 15m
        labels: {severity: critical}
        annotations: &see-status
          summary: "{{ $labels.deployment_namespace }}/{{ $labels.deployment }} has no ready replica."
          description: "Run: shardlift status -n {{ $labels.deployment_namespace }} {{ $labels.deployment }}"
      - alert: ShardliftModelStalled
        expr: max by (deployment_namespace, deployment) (shardlift_stalled) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          <<: *see-status
          summary: "{{ $labels.deployment_namespace }}/{{ $labels.deployment }} cannot reach its spec."
      - alert: ShardliftReplicaHung
        expr: max by (deployment_namespace, deployment) (shardlift_hung) == 1
        labels: {severity: warning}
        annotations:
          <<: *see-status
          summary: "A replica of {{ $labels.deployment_namespace }}/{{ $labels.deployment }} has hung in the last five minutes."
      - alert: ShardliftModelDegraded
        expr: >-
          max by (deployment_namespace, deployment) (shardlift_degraded) == 1
          unless max by (deployment_namespace, deployment) (shardlift_stalled) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          <<: *see-status
          summary: "A replica or a proxy of {{ $labels.deployment_namespace }}/{{ $labels.deployment }} cannot run."
      - alert: ShardliftAutoscalerBlind
        expr: max by (deployment_namespace, deployment) (shardlift_metrics_missing) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          <<: *see-status
          summary: "The load of {{ $labels.deployment_namespace }}/{{ $labels.deployment }} is unknown."
      - alert: ShardliftRequestsQueueing
        expr: >-
          histogram_quantile(0.95, sum by (namespace, model_name, le)
          (rate(vllm:request_queue_time_seconds_bucket[5m]))) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of requests to {{ $labels.namespace }}/{{ $labels.model_name }} queue for more than 2 s."
          description: Raise scaling.maxReplicas if it has been reached, or else lower scaling.targetRequests.
      - alert: ShardliftRequestsHeld
        expr: >-
          histogram_quantile(0.95, sum by (namespace, backend, le)
          (rate(shardlift_proxy_queue_seconds_bucket[5m]))) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of requests to {{ $labels.namespace }}/{{ $labels.backend }} wait in a proxy for more than 2 s."
          description: Raise scaling.maxReplicas or the pool's replicas if they have been reached, or else lower scaling.targetRequests.
