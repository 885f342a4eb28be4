"""The launcher: the engine container's main process, which starts, watches and drains vLLM.

The launcher runs vLLM as a child process and never imports it.
"""
