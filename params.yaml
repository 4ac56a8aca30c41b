# Every setting of the pipeline; docs/params.md explains them. These values run the demo,
# whose short schedule needs a few that are not the paper's.

lambda: 0.1  # How far each adverb's threshold adapts (equation 8). 0 gives every adverb tau.
tau: 0.85  # The confidence that a pseudo-label needs, before adapting. The paper: 0.6
k: 5  # The most pseudo-labels that a clip can get.

demo:  # Clips to render into data/demo/NAME. Use {} with real data.
  toys:
    seed: 0
    clips: 500

datasets:
  daylight:
    format: vatex
    captions: data/demo/toys/daylight/captions.json
    videos: data/demo/toys/daylight/videos
    missing_clips: count
  neon:
    format: msrvtt
    captions: data/demo/toys/neon/captions.json
    videos: data/demo/toys/neon/videos
    missing_clips: count
  neon_reels:
    format: activitynet
    captions: data/demo/toys/neon_reels/captions.json
    videos: data/demo/toys/neon_reels/videos
    missing_clips: count

mining:
  model: en_core_web_trf

filter:
  lexicon: data/lexicon.yaml
  min_uses: 10
  min_actions: 2

download:
  workers: 2
  pause_seconds: 12  # YouTube allows a guest about 300 videos an hour.
  retries: 3

streams:
  dinov2:
    kind: image_model
    model: facebook/dinov2-small
    size_px: 112
  motion:
    kind: motion

text:
  encoder: sentence-transformers/all-MiniLM-L6-v2

tasks:
  seen:
    kind: seen_compositions
    datasets: [daylight, neon, neon_reels]
    labelled: [0.3]
    test: 0.25
    validation: 0.1
  compositions:
    kind: unseen_compositions
    datasets: [daylight, neon, neon_reels]
    validation: 0.1
  domains:
    kind: unseen_domains
    source: [daylight]
    target: [neon, neon_reels]
    validation: 0.1

model:
  width: 128  # The paper: 300
  heads: 4
  dropout: 0.1
  inputs: standardised  # The paper: raw

learning:
  seeds: [0, 1, 2]
  batch_size: 128
  margin: 0.25  # The paper: 1
  weight_decay: 0.00005
  shuffle_features: false  # true is a control, which should score no better than video-blind.

warmup:
  epochs: 10  # The paper: 200
  learning_rate: 0.003  # The paper: 0.0001
  action_only: false

train:
  methods: [supervised, pseudo_adverbs]
  epochs: 50  # The paper: 800
  learning_rate: 0.01  # The authors' code: 0.00001

pseudo_labels:
  ranks: mean

evaluation:
  resamples: 2000
  confidence: 0.95
