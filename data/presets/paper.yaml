# The paper's whole evaluation, on its published annotations and splits, with its settings.
# Clips come from the folders below, and otherwise from YouTube. It needs days and a GPU.
lambda: 0.1
tau: 0.6
k: 5
demo: {}
edits: {}
published: github
datasets:
  vatex:
    format: annotations
    captions: data/published/datasets/VATEX_Adverbs
    clips: SOURCES/VATEX_Adverbs
    missing_clips: download
  msrvtt:
    format: annotations
    captions: data/published/datasets/MSR-VTT_Adverbs
    clips: SOURCES/MSR-VTT_Adverbs
    missing_clips: download
  activitynet:
    format: annotations
    captions: data/published/datasets/ActivityNet_Adverbs
    clips: SOURCES/ActivityNet_Adverbs
    missing_clips: download
  howto100m:
    format: annotations
    captions: data/published/splits/without_unlabelled/seen_compositions/howto100m_adverbs
    clips: SOURCES/HowTo100M_Adverbs
    missing_clips: download
streams:
  i3d_rgb:
    weights: null
  i3d_flow:
    weights: null
    flow: tvl1
views:
  stream: i3d_rgb
  draws: 4
  alone: true
text:
  encoder: glove
tasks:
  vatex:
    kind: seen_compositions
    published: vatex
    datasets: [vatex]
    labelled: [0.01, 0.02, 0.05, 0.1, 0.2, 1]
    ablations:
      regime: 5%
      selection: [closest, max_difference]
      thresholding: [none, fixed, adaptive]
      k: [1, 3, 5, 7, 10, 13, 17]
      ratio: [1, 2, 5, 10, 15, 19]
      lambda: [0, 0.04, 0.07, 0.1, 0.14, 0.2]
      tau: [0.5, 0.55, 0.6, 0.64, 0.7]
      streams: [[i3d_rgb], [i3d_flow], [i3d_rgb, i3d_flow]]
  howto100m:
    kind: seen_compositions
    published: howto100m
    datasets: [howto100m]
    labelled: [0.01, 0.02, 0.05, 0.1, 0.2, 1]
    metric: over_clips
  compositions:
    kind: unseen_compositions
    published: vatex
    datasets: [vatex]
    bounds: true
    methods: [linear_probe, supervised, pseudo_adverbs]
  to_msrvtt:
    kind: unseen_domains
    published: vatex2msrvtt
    source: [vatex]
    target: [msrvtt]
    bounds: true
    methods: [linear_probe, supervised, pseudo_label, pseudo_adverbs]
  to_activitynet:
    kind: unseen_domains
    published: vatex2activitynet
    source: [vatex]
    target: [activitynet]
    bounds: true
    methods: [linear_probe, supervised, pseudo_label, pseudo_adverbs]
model:
  width: 300
  heads: 4
  dropout: 0.1
  inputs: raw
learning:
  seeds: [0, 1, 2]
  batch_size: 128
  margin: 1.0
  weight_decay: 0.00005
  shuffle_features: false
warmup:
  epochs: 200
  learning_rate: 0.0001
  action_only: false
train:
  methods: [linear_probe, supervised, pseudo_label, fixmatch, tcl, pseudo_adverbs]
  epochs: 800
  learning_rate: 0.00001
pseudo_labels:
  ranks: mean
  selection: max_difference
  thresholding: adaptive
  delay_epochs: 100
evaluation:
  resamples: 2000
  confidence: 0.95
  long_tail:
    adverbs: {least: 100, most: 500}
    actions: {least: 20, most: 100}
    pairs: {least: 10, most: 50}
saved: {task: null, regime: null, method: null}
zero_shot: {}
