# Your videos, with a table of labels or captions, or with subtitles. Its streams need no GPU, and
# its training is the demo's, which suits hundreds of clips. For thousands, see docs/reference/params.md.
extends: demo
demo: {}
zero_shot: {}
datasets:
  own:
    format: auto
    captions: SOURCES
    clips: SOURCES
    missing_clips: download
streams:
  dinov2:
    kind: image_model
    sampling: whole
    model: facebook/dinov2-small
  motion:
    kind: motion
    sampling: whole
views:
  stream: null
  draws: 1
  alone: false
tasks:
  seen:
    kind: seen_compositions
    datasets: [own]
    labelled: [0.5, 1]
    test: 0.2
    validation: 0.1
train:
  methods: [linear_probe, supervised, pseudo_label, pseudo_adverbs, manner_probe]
  epochs: 30
  learning_rate: 0.01
