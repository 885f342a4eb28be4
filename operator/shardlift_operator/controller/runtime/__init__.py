"""The operator's process: watches, the work queue, reconcilers, autoscaling and leader election."""
