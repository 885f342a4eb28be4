"""The operator's own Prometheus metrics."""

from prometheus_client import Counter, Gauge, Histogram

_DEPLOYMENT = ("deployment_namespace", "deployment")

RECONCILES = Counter("shardlift_reconciles", "Reconciliations of resources.", ["kind"])
ERRORS = Counter("shardlift_reconcile_errors", "Reconciliations that could not finish.", ["kind"])
DURATION = Histogram("shardlift_reconcile_seconds", "How long a reconciliation takes.", ["kind"])
WRITES = Counter("shardlift_writes", "Writes to the API server.", ["kind"])
LEADER = Gauge("shardlift_leader", "1 in the operator that acts, 0 in a standby.")
STANDBY_WANTED = Gauge("shardlift_standby_wanted", "1 if operator.replicas is above 1.")
QUEUE_DEPTH = Gauge("shardlift_queue_depth", "Resources that wait to be reconciled.")
DESIRED_REPLICAS = Gauge("shardlift_desired_replicas", "Replicas that should run.", _DEPLOYMENT)
READY_REPLICAS = Gauge("shardlift_ready_replicas", "Replicas that are ready.", _DEPLOYMENT)
MAX_REPLICAS = Gauge("shardlift_max_replicas", "The most replicas allowed.", _DEPLOYMENT)
STALLED = Gauge("shardlift_stalled", "1 while a deployment is stalled.", _DEPLOYMENT)
DEGRADED = Gauge("shardlift_degraded", "1 while a deployment is degraded.", _DEPLOYMENT)
HUNG = Gauge("shardlift_hung", "1 for five minutes after a replica has hung.", _DEPLOYMENT)
METRICS_MISSING = Gauge(
    "shardlift_metrics_missing", "1 while the autoscaler lacks load metrics.", _DEPLOYMENT
)
STARTUP = Histogram(
    "shardlift_startup_seconds",
    "A replica's start, by phase and in total.",
    ["phase"],
    buckets=(0.25, 0.5, 1, 2, 5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600, 1200),
)

DEPLOYMENT_GAUGES = (
    DESIRED_REPLICAS,
    READY_REPLICAS,
    MAX_REPLICAS,
    STALLED,
    DEGRADED,
    HUNG,
    METRICS_MISSING,
)
