name: qa
description: The daily check of both detectors and their alignment. Run by `omt qa`.
modality: calibration
chamber: phantom
prompt: Mount the marker phantom (white ceramic balls round a black post). No animal may be inside.
sequence:
  - take: ct
    views: 60
    darks: 4
  - take: photos
    views: 6
  # Bias, read noise and hot pixels
  - {take: darks, count: 2, exposure_s: 0.1, em_gain: 1}
  - {take: darks, count: 2, exposure_s: 30, binning: 1, amplifier: conventional, preamp: 2}
  # EM gain, from single electrons
  - {take: darks, count: 6, exposure_s: 0.1, binning: 1, em_gain: 300}
