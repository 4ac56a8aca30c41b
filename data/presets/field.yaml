# The field's methods on one protocol: the published splits of VATEX Adverbs and Adverbs in Recipes,
# the same features for all, each method's published schedule, and the last weights.
extends: paper
datasets:
  vatex:
    format: annotations
    captions: data/published/datasets/VATEX_Adverbs
    clips: SOURCES/VATEX_Adverbs
    missing_clips: download
  air:
    format: annotations
    captions: data/published/air
    clips: SOURCES/AIR
    missing_clips: download
views:
  stream: null
  draws: 1
  alone: true
text:  # Action Changes REG needs phrases, in which word vectors would cancel.
  encoder: sentence-transformers/all-MiniLM-L6-v2
model:
  width: 300
  heads: 4
  dropout: 0.1
  inputs: standardised
tasks:
  vatex:
    kind: seen_compositions
    published: vatex
    datasets: [vatex]
    labelled: [0.05, 0.2, 1]
  air:
    kind: seen_compositions
    published: air
    datasets: [air]
    labelled: [1]
    metric: over_clips
    regada: {video_dropout: 0.1, text_dropout: 0.7, gate_layers: 4, residual_layers: 3, adverb_weight: 1.5}
train:
  methods: [linear_probe, supervised, pseudo_adverbs,
            regada, action_changes_cls, action_changes_reg, manner_probe]
  epochs: 800
  learning_rate: 0.00001
