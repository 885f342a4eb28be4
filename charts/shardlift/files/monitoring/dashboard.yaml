# A Grafana dashboard, which the chart turns into JSON.
# `max by` keeps a pod that is scraped twice from counting double.
uid: shardlift
title: Shardlift
schemaVersion: 39
refresh: 10s
time: {from: now-1h, to: now}
templating:
  list:
    - {name: datasource, label: Data source, type: datasource, query: prometheus}
    - name: namespace
      label: Namespace
      type: query
      datasource: &source {type: prometheus, uid: "${datasource}"}
      query: label_values(shardlift_desired_replicas, deployment_namespace)
      refresh: 2
      multi: true
      includeAll: true
panels:
  - id: 1
    title: Replicas
    type: timeseries
    datasource: *source
    gridPos: {x: 0, "y": 0, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{deployment_namespace}}/{{deployment}} ready"
        expr: max by (deployment_namespace, deployment) (shardlift_ready_replicas{deployment_namespace=~"$namespace"})
      - refId: B
        legendFormat: "{{deployment_namespace}}/{{deployment}} desired"
        expr: max by (deployment_namespace, deployment) (shardlift_desired_replicas{deployment_namespace=~"$namespace"})
      - refId: C
        legendFormat: "{{deployment_namespace}}/{{deployment}} maximum"
        expr: max by (deployment_namespace, deployment) (shardlift_max_replicas{deployment_namespace=~"$namespace"})
  - id: 2
    title: Requests
    type: timeseries
    datasource: *source
    gridPos: {x: 12, "y": 0, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{namespace}}/{{model_name}} running"
        expr: sum by (namespace, model_name) (max by (namespace, model_name, pod, engine) (vllm:num_requests_running{namespace=~"$namespace"}))
      - refId: B
        legendFormat: "{{namespace}}/{{model_name}} waiting"
        expr: sum by (namespace, model_name) (max by (namespace, model_name, pod, engine) (vllm:num_requests_waiting{namespace=~"$namespace"}))
  - id: 3
    title: Time in the queue, p95
    type: timeseries
    datasource: *source
    gridPos: {x: 0, "y": 8, w: 12, h: 8}
    fieldConfig: {defaults: {unit: s, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{namespace}}/{{model_name}}"
        expr: histogram_quantile(0.95, sum by (namespace, model_name, le) (rate(vllm:request_queue_time_seconds_bucket{namespace=~"$namespace"}[$__rate_interval])))
  - id: 4
    title: Time to first token, p95
    type: timeseries
    datasource: *source
    gridPos: {x: 12, "y": 8, w: 12, h: 8}
    fieldConfig: {defaults: {unit: s, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{namespace}}/{{model_name}}"
        expr: histogram_quantile(0.95, sum by (namespace, model_name, le) (rate(vllm:time_to_first_token_seconds_bucket{namespace=~"$namespace"}[$__rate_interval])))
  - id: 5
    title: KV cache in use, fullest replica
    type: timeseries
    datasource: *source
    gridPos: {x: 0, "y": 16, w: 12, h: 8}
    fieldConfig: {defaults: {unit: percentunit, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{namespace}}/{{model_name}}"
        expr: max by (namespace, model_name) (vllm:kv_cache_usage_perc{namespace=~"$namespace"})
  - id: 6
    title: Generated tokens a second
    type: timeseries
    datasource: *source
    gridPos: {x: 12, "y": 16, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{namespace}}/{{model_name}}"
        expr: sum by (namespace, model_name) (max by (namespace, model_name, pod, engine) (rate(vllm:generation_tokens_total{namespace=~"$namespace"}[$__rate_interval])))
  - id: 7
    title: Mean start-up by phase, since the operator started
    type: timeseries
    datasource: *source
    gridPos: {x: 0, "y": 24, w: 12, h: 8}
    fieldConfig: {defaults: {unit: s, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{phase}}"
        expr: max by (phase) (shardlift_startup_seconds_sum / shardlift_startup_seconds_count)
  - id: 8
    title: Deployments with a problem
    type: timeseries
    datasource: *source
    gridPos: {x: 12, "y": 24, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{deployment_namespace}}/{{deployment}} stalled"
        expr: max by (deployment_namespace, deployment) (shardlift_stalled{deployment_namespace=~"$namespace"})
      - refId: B
        legendFormat: "{{deployment_namespace}}/{{deployment}} load unknown"
        expr: max by (deployment_namespace, deployment) (shardlift_metrics_missing{deployment_namespace=~"$namespace"})
  - id: 9
    title: Reconciles a second
    type: timeseries
    datasource: *source
    gridPos: {x: 0, "y": 32, w: 12, h: 8}
    fieldConfig: {defaults: {unit: ops, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{kind}}"
        expr: max by (kind) (rate(shardlift_reconciles_total[$__rate_interval]))
      - refId: B
        legendFormat: "{{kind}} errors"
        expr: max by (kind) (rate(shardlift_reconcile_errors_total[$__rate_interval]))
  - id: 10
    title: Reconcile time, p99
    type: timeseries
    datasource: *source
    gridPos: {x: 12, "y": 32, w: 12, h: 8}
    fieldConfig: {defaults: {unit: s, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{kind}}"
        expr: histogram_quantile(0.99, sum by (kind, le) (rate(shardlift_reconcile_seconds_bucket[$__rate_interval])))
  - id: 11
    title: Requests a second, by key and model
    type: timeseries
    datasource: *source
    gridPos: {x: 0, "y": 40, w: 12, h: 8}
    fieldConfig: {defaults: {unit: reqps, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{namespace}}/{{model}} {{key}}"
        expr: sum by (namespace, key, model) (max by (namespace, pod, key, model, backend, code) (rate(shardlift_proxy_requests_total{namespace=~"$namespace"}[$__rate_interval])))
  - id: 12
    title: Errors a second, by key and model
    type: timeseries
    datasource: *source
    gridPos: {x: 12, "y": 40, w: 12, h: 8}
    fieldConfig: {defaults: {unit: reqps, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{namespace}}/{{model}} {{key}} {{reason}}"
        expr: sum by (namespace, key, model, reason) (max by (namespace, pod, key, model, reason) (rate(shardlift_proxy_errors_total{namespace=~"$namespace"}[$__rate_interval])))
  - id: 13
    title: Time to first token by key and model, p95
    type: timeseries
    datasource: *source
    gridPos: {x: 0, "y": 48, w: 12, h: 8}
    fieldConfig: {defaults: {unit: s, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{namespace}}/{{model}} {{key}}"
        expr: histogram_quantile(0.95, sum by (namespace, key, model, le) (max by (namespace, pod, key, model, le) (rate(shardlift_proxy_first_token_seconds_bucket{namespace=~"$namespace"}[$__rate_interval]))))
  - id: 14
    title: Tokens a second, by key and model
    type: timeseries
    datasource: *source
    gridPos: {x: 12, "y": 48, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{namespace}}/{{model}} {{key}} {{kind}}"
        expr: sum by (namespace, key, model, kind) (max by (namespace, pod, key, model, kind) (rate(shardlift_proxy_tokens_total{namespace=~"$namespace"}[$__rate_interval])))
  - id: 15
    title: Requests waiting in proxies
    type: timeseries
    datasource: *source
    gridPos: {x: 0, "y": 56, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{namespace}}/{{backend}}"
        expr: sum by (namespace, backend) (max by (namespace, pod, backend) (shardlift_proxy_waiting{namespace=~"$namespace"}))
  - id: 16
    title: Time in a proxy's queue, p95
    type: timeseries
    datasource: *source
    gridPos: {x: 12, "y": 56, w: 12, h: 8}
    fieldConfig: {defaults: {unit: s, min: 0}}
    targets:
      - refId: A
        legendFormat: "{{namespace}}/{{backend}}"
        expr: histogram_quantile(0.95, sum by (namespace, backend, le) (max by (namespace, pod, backend, le) (rate(shardlift_proxy_queue_seconds_bucket{namespace=~"$namespace"}[$__rate_interval]))))
