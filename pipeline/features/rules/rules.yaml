# The no-label rules. docs/reference/pretrained.md explains them and gives their evidence.
# The classes, prompts, channels and spellings are model-chosen, on development rows only.
# `python -m benchmarks.pretrained.calibrate` fits each version's scales and bias, and
# `python -m benchmarks pretrained` shows whether it has passed.

sources:
  vjepa:
    settings: {kind: video_model, model: facebook/vjepa2-vitl-fpc16-256-ssv2, crop: subject}
    identity: {network: video_model, version: 1, files: c48b8817053e68b9611e4bac}
  siglip:
    settings: {kind: image_model, model: google/siglip-base-patch16-224, pooling: trained,
               sampling: whole, crop: whole}
    identity: {network: image_model, version: 1, pooling: trained, files: 91362076145ea60523b92f03}
  motion:
    settings: {kind: motion, sampling: whole}
    identity: {network: motion, version: 3}

pairs:
  - adverbs: [upwards, downwards]
    spellings: [[up, upward], [down, downward]]
    is_direction: true
    cues:
      vjepa:
        Moving [something] up: 1
        Picking [something] up: 0.5
        Lifting [something] up completely without letting it drop down: 0.5
        Moving [something] down: -1
        Putting [something] on a surface: -1
      motion: {subject_down_mean: -1}
    calibration_rows: 305
    versions:
      - {scales: {vjepa: 0.259, motion: 1.31}, bias: 0.114, passed: true}
      - {scales: {vjepa: 0.515}, bias: 0.445}
      - {scales: {motion: 2.02}, passed: true}

  - adverbs: [leftwards, rightwards]
    spellings: [[left, leftward, to the left], [right, rightward, to the right]]
    is_direction: true
    cues:
      motion: {subject_right_mean: -1}
    calibration_rows: 412
    versions:
      - {scales: {motion: 1.34}, passed: true}

  - adverbs: [nearer, farther]
    spellings: [[closer, near, towards, toward, towards the camera, toward the camera],
                [further, far, away, away from the camera]]
    is_direction: true
    cues:
      vjepa:
        Moving [something] towards the camera: 1
        Moving [something] away from the camera: -1
      motion: {subject_height_trend: 1, subject_growth_mean: 0.3}
    calibration_rows: 431
    versions:
      - {scales: {vjepa: 0.588, motion: 0.763}, bias: 0.147, passed: true}
      - {scales: {vjepa: 0.751}, bias: 0.169, passed: true}
      - {scales: {motion: 1.33}, passed: true}

  - adverbs: [indoors, outdoors]
    spellings: [[indoor, inside], [outdoor, outside]]
    cues:
      siglip:
        an indoor scene: 1
        a photo taken indoors: 1
        a video filmed indoors: 1
        an outdoor scene: -1
        a photo taken outdoors: -1
        a video filmed outdoors: -1
    calibration_rows: 119
    versions:
      - {scales: {siglip: 37.1}, bias: -0.715, passed: true}

  - adverbs: [horizontally, vertically]
    spellings: [[horizontal], [vertical]]
    cues:
      vjepa:
        Pushing [something] from left to right: 0.5
        Pushing [something] from right to left: 0.5
        Moving [something] towards the camera: 0.5
        Moving [something] away from the camera: 0.5
        Moving [something] up: -1
        Moving [something] down: -1
      motion: {verticality: -1}
    calibration_rows: 295
    versions:
      - {scales: {vjepa: 0.645, motion: 2.74}, bias: 0.0049}
      - {scales: {vjepa: 0.725}, bias: 0.021, passed: true}

  - adverbs: [quickly, slowly]
    spellings: [[fast, quick, rapidly], [slow]]
    caveat: Quickly and slowly were shown only for running and walking. Smooth motion reads as slow.
    cues:
      motion: {bounce_3hz_in_heights: 1, bounce_change_in_heights: 1}
    calibration_rows: 425
    versions:
      - {scales: {motion: 1.63}, bias: -2.87, passed: true}

  - adverbs: [continuously, periodically]
    spellings: [[continuous, constantly], [periodic, intermittently]]
    caveat: Periodically means with pauses, and was shown only on clips that were edited to pause.
    cues:
      motion: {least_speed: 1, stop_and_go: -1.6}
    calibration_rows: 213
    versions:
      - {scales: {motion: 3.19}, passed: true}

  - adverbs: [in, out]
    spellings: [[inward, inwards], [outward, outwards]]
    caveat: In and out are the camera's zoom, and were shown only on clips that were edited to zoom.
    cues:
      motion: {camera_zoom_mean: 1}
    calibration_rows: 425
    versions:
      - {scales: {motion: 1.56}, passed: true}

  - adverbs: [forwards, backwards]
    spellings: [[forward], [backward]]
    cues:
      vjepa:
        Moving [something] towards the camera: 1
        Moving [something] away from the camera: -1
      siglip: {moving forwards: 1, moving backwards: -1}
    versions:  # There are no development rows to calibrate these on.
      - {scales: {vjepa: 1}}
      - {scales: {siglip: 1}}
