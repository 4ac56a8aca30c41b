"""Hand-written loops that make extraction fast on a CPU.

Each kernel shares a module with its plain version, which uses only torch and is what a GPU runs.
Read the plain version first. tests/features/test_kernels.py checks that the two agree.

Module        Kernel               Plain version
convolution   WinogradConvolution  plain_convolution
pooling       max_pool             plain_max_pool
tvl1_solvers  solve_on_cpu         plain_solve
"""
