"""The custom resources, as pydantic models. The CRDs and docs/api.md are generated from them."""
