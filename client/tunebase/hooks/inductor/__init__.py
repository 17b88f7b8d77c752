"""The hooks of Inductor's two autotuners."""
