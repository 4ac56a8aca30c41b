# Labels from edits of your action clips, which lie in a folder for each action.
# See docs/how-to/make-edits.md.
extends: own
edits:
  edited:
    clips: SOURCES
    seed: 0
    per_clip: 6
    seconds: 4
datasets:
  edited:
    format: table
    captions: data/edits/edited/labels.csv
    clips: data/edits/edited/videos
tasks:
  seen:
    kind: seen_compositions
    datasets: [edited]
    labelled: [0.2, 1]
    test: 0.25
    validation: 0.1
