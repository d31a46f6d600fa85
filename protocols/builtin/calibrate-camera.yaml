name: calibrate-camera
description: Darks and an even light at each gain. Run by `omt calibrate camera`.
modality: calibration
chamber: phantom
prompt: Put the flat-field plate in front of the lens, so that it fills the view, and switch it on.
camera:
  em_gain: 1
sequence:
  # For each amplifier: bias and read noise, photon transfer from pairs, and one frame that saturates
  - {take: darks, amplifier: em, preamp: 1, exposure_s: 0.1, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: em, preamp: 1, exposure_s: 0.3, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: em, preamp: 1, exposure_s: 1, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: em, preamp: 1, exposure_s: 3, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: em, preamp: 1, exposure_s: 120}
  - {take: darks, amplifier: em, preamp: 2, exposure_s: 0.1, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: em, preamp: 2, exposure_s: 0.3, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: em, preamp: 2, exposure_s: 1, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: em, preamp: 2, exposure_s: 3, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: em, preamp: 2, exposure_s: 45}
  - {take: darks, amplifier: conventional, preamp: 1, exposure_s: 0.1, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: conventional, preamp: 1, exposure_s: 0.3, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: conventional, preamp: 1, exposure_s: 1, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: conventional, preamp: 1, exposure_s: 3, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: conventional, preamp: 1, exposure_s: 45}
  - {take: darks, amplifier: conventional, preamp: 2, exposure_s: 0.1, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: conventional, preamp: 2, exposure_s: 0.3, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: conventional, preamp: 2, exposure_s: 1, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: conventional, preamp: 2, exposure_s: 3, count: 2}
  - {take: luminescence, filters_nm: [680], photos: false, amplifier: conventional, preamp: 2, exposure_s: 12}
  # EM gain: the same light with and without it
  - {take: luminescence, filters_nm: [680], photos: false, em_gain: 1, exposure_s: 0.1}
  - {take: luminescence, filters_nm: [680], photos: false, em_gain: 3, exposure_s: 0.1}
  - {take: luminescence, filters_nm: [680], photos: false, em_gain: 10, exposure_s: 0.1}
  - {take: luminescence, filters_nm: [680], photos: false, em_gain: 30, exposure_s: 0.1}
  - {take: luminescence, filters_nm: [680], photos: false, em_gain: 100, exposure_s: 0.1}
  - {take: luminescence, filters_nm: [680], photos: false, em_gain: 300, exposure_s: 0.1}
  # Dark current
  - {take: darks, em_gain: 300, exposure_s: 0.1, count: 2}
  - {take: darks, em_gain: 300, exposure_s: 120, count: 2}
  # Flat field, hot and dead pixels
  - {take: darks, binning: 1, amplifier: conventional, exposure_s: 60, count: 3}
  - {take: luminescence, filters_nm: [680], photos: false, binning: 1, amplifier: conventional, exposure_s: 60, count: 5}
