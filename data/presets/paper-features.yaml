# The paper's evaluation from the authors' feature files, CLIP_ID_rgb.npz and CLIP_ID_flow.npz.
extends: paper
datasets:
  vatex:
    format: annotations
    captions: data/published/datasets/VATEX_Adverbs
    clips: SOURCES/VATEX_Adverbs
    missing_clips: count
  msrvtt:
    format: annotations
    captions: data/published/datasets/MSR-VTT_Adverbs
    clips: SOURCES/MSR-VTT_Adverbs
    missing_clips: count
  activitynet:
    format: annotations
    captions: data/published/datasets/ActivityNet_Adverbs
    clips: SOURCES/ActivityNet_Adverbs
    missing_clips: count
  howto100m:
    format: annotations
    captions: data/published/splits/without_unlabelled/seen_compositions/howto100m_adverbs
    clips: SOURCES/HowTo100M_Adverbs
    missing_clips: count
streams:
  i3d_rgb:
    kind: imported
    suffix: _rgb
  i3d_flow:
    kind: imported
    suffix: _flow
