# The paper's three datasets, mined afresh from their raw captions and split by our own rules.
# Clusters are the published ones; `clusters: lexicon` takes ours. It needs days and a GPU.
extends: paper
datasets:
  vatex:
    format: vatex
    captions: SOURCES/vatex
    clips: SOURCES/VATEX_Adverbs
    missing_clips: download
  msrvtt:
    format: msrvtt
    captions: SOURCES/msrvtt
    clips: SOURCES/MSR-VTT_Adverbs
    missing_clips: download
  activitynet:
    format: activitynet
    captions: SOURCES/activitynet
    clips: SOURCES/ActivityNet_Adverbs
    missing_clips: download
filter:
  lexicon: data/lexicon.yaml
  clusters: published
  min_uses: 10
  min_actions: 2
tasks:
  vatex:
    kind: seen_compositions
    datasets: [vatex]
    labelled: [0.01, 0.02, 0.05, 0.1, 0.2, 1]
    test: 0.2
    validation: 0.1
  compositions:
    kind: unseen_compositions
    datasets: [vatex]
    validation: 0.1
    bounds: true
    methods: [linear_probe, supervised, pseudo_adverbs]
  to_msrvtt:
    kind: unseen_domains
    source: [vatex]
    target: [msrvtt]
    validation: 0.1
    bounds: true
    methods: [linear_probe, supervised, pseudo_label, pseudo_adverbs]
  to_activitynet:
    kind: unseen_domains
    source: [vatex]
    target: [activitynet]
    validation: 0.1
    bounds: true
    methods: [linear_probe, supervised, pseudo_label, pseudo_adverbs]
