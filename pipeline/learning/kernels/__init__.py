"""Hand-written arithmetic that makes training faster on a CPU.

There are three kernels: `pooling.attention_pool`, `distances.distances` and `linear.linear`.
Each has a plain PyTorch version, which defines its result and runs on a GPU.
tests/learning/test_kernels.py compares the two versions.

The sizes of the inputs alone decide how a kernel divides its work among threads, so results do
not depend on the number of cores. Loops named `..._loop` are compiled by Numba and write their
results into arrays that the caller gives them.

Dimensions:
    S  seconds in the table of all clips     H  attention heads
    B  clips in a batch                      C  feature channels of one head
    N  seconds of all clips in a batch       V  output channels of one head
    R  clips in one chunk of a batch         E  embedding width, which is H times V
    T  seconds of one clip                   P  compositions of an action and an adverb
    A  actions                               K  compositions compared with each clip
    D  dropout masks
"""
