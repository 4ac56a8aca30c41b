"""Where work runs. Each way of running work has one module.

threads         one function over many items, in threads
tensor_threads  torch work in threads, with results that do not depend on the number of cores
processes       independent calls in a pool of processes
isolation       a generator in a child process, which may crash or hang without harm
cluster         the same work on a Ray cluster
jobs            resumable training jobs, run here, in processes or on the cluster

`device` chooses the CPU or a GPU, and `compiled` compiles loops with Numba.

The library may run inside another program, so it changes a setting of the whole process only
through `overrides`, which restores it. `startup` and `allocator` cannot be undone, and are only
for our own commands, stages and workers.
"""
