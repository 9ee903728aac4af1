from simulator.runs.outputs import write_outputs as write_release  # TRANSITION

__all__ = ["write_release"]
