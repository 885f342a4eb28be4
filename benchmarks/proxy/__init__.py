"""The proxy beside a direct connection and vllm-router."""
