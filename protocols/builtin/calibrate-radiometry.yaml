name: calibrate-radiometry
description: A source of known radiance through each filter. Run by `omt calibrate radiometry`.
modality: calibration
chamber: phantom
prompt: Mount the radiance standard with its port on the axis, facing the camera, and let it warm up.
camera:
  em_gain: 10
sequence:
  # `omt calibrate` puts all of the station's filters here, and one of them in the blocks below.
  - {take: luminescence, filters_nm: [680], exposure_s: auto, max_exposure_s: 120, count: 2, photos: false}
  # The same source must read the same at other exposures, binnings and gains.
  - {take: luminescence, filters_nm: [680], exposure_s: auto, photos: false, em_gain: 100}
  - {take: luminescence, filters_nm: [680], exposure_s: auto, photos: false, binning: 2, em_gain: 30}
  - {take: luminescence, filters_nm: [680], exposure_s: auto, photos: false, binning: 8, em_gain: 1, preamp: 2}
  - {take: luminescence, filters_nm: [680], exposure_s: auto, photos: false, binning: 1, amplifier: conventional}
  - {take: darks, count: 3}
