"""A ResourceQuota that makes the API server refuse every Job, so a test fails one with no pod."""


def forbid_jobs(kube):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "no-jobs"}}
    kube.apply(quota | {"spec": {"hard": {"count/jobs.batch": "0"}}})
    kube.wait("resourcequota", "no-jobs", lambda found: found.get("status", {}).get("used"))
