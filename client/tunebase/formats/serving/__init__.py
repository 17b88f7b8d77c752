"""The config files of inference servers: vLLM, SGLang and LightLLM."""
