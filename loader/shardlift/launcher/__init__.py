"""The launcher: the engine container's main process, which starts, watches and drains vLLM.

The launcher runs vLLM as a child process and never imports it. It has three levels:

- `pod` follows the pod's assignment, and gives each engine its goal. An ordinary pod has one
  engine, since its assignment never changes.
- `engine` runs one model's vLLM on a thread of its own, and works towards that goal.
- `attempt` is one run of vLLM, from its imports to the end of its drain.
"""
