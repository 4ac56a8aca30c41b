# Unseen actions, from a folder of videos for each class.
# See docs/how-to/recognise-unseen-actions.md.
extends: demo
zero_shot:
  own:
    train: {format: folders, labels: SOURCES, clips: SOURCES}
    test: {format: folders, labels: SOURCES, clips: SOURCES}
    unseen: 0.4  # The share of the classes to test on, since both sides are one dataset.
    streams:
      dinov2: {kind: image_model, sampling: whole}
    methods: [pairwise, nearest_neighbour, xclip]
