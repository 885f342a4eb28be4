"""The version of the messages between the operator, its proxies and a model's pods."""

CONTRACT_VERSION = 2
"""The only version that the operator speaks. Pods of any other are replaced by a rollout.

Raise it when the operator comes to depend on something that running pods lack. An addition that
they can ignore leaves it as it is, so that an upgrade restarts nothing.
"""
