name: darks
description: Dark frames of camera and panel. Nothing moves and nothing emits, so it can run unattended.
modality: calibration
chamber: anything
camera:
  temperature_c: -80
  binning: 4
  amplifier: em
  em_gain: 30
  readout_mhz: 1
sequence:
  - take: darks
    exposure_s: 0.01
    count: 16
  - take: darks
    exposure_s: 20
    count: 16
  - take: ct_darks
    exposure_s: 0.1
    binning: 4
    count: 16
