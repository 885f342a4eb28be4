"""Builders of the manifests that users write."""

from sandbox import images


def merged(base, changes):
    """Returns `base` with `changes` applied. Nested dicts are merged, and other values replaced."""
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if nested else value
    return result


def model_deployment(name="chat", source="hf://acme/tiny", **spec):
    return {
        "apiVersion": "shardlift.dev/v1alpha1",
        "kind": "ModelDeployment",
        "metadata": {"name": name},
        "spec": merged({"model": {"source": source}}, spec),
    }


def standin_env(**switches):
    """Returns the stand-in engine's variables: `standin_env(word="new")` sets STANDIN_WORD."""
    return [{"name": f"STANDIN_{name.upper()}", "value": str(v)} for name, v in switches.items()]


def standin(name="chat", source="store://tiny", **spec):
    """Returns the manifest of a ModelDeployment that runs the stand-in engine."""
    requests = {"cpu": "50m", "memory": "256Mi"}
    engine = {"image": images.STANDIN_ENGINE, "resources": {"requests": requests}}
    return model_deployment(name, source, **merged({"engine": engine}, spec))
