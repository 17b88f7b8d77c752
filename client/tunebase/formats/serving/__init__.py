"""The config files of inference servers, such as vLLM."""
