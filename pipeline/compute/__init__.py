"""Where work runs: devices, threads, processes and Ray."""
