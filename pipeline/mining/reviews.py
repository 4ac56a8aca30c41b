from pipeline.mining.verdicts import read_verdicts

__all__ = ["read_verdicts"]
