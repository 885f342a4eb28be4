"""The parts of the launcher, which watches over vLLM and never imports it."""
