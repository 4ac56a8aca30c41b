"""Features of video, one row for each second of a clip, and vectors for text.

extract   the one path from clips to features: decode, run the streams, store, write
streams   the kinds of feature, built on the networks in `backbones` and the loops in `kernels`
views     a stream on a plain or an augmented clip, and the identity that keys its features
store     the features of every clip that was ever extracted
identity  what decides a stream's features, as it is stored beside them
shards    the folders of features that later stages and users read
recorded  the streams that a saved model was trained on
"""
