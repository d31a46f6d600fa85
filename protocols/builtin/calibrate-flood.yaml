name: calibrate-flood
description: The panel's dark and open-beam frames. Run by `omt calibrate ct-geometry` and `panel`.
modality: calibration
chamber: empty
prompt: Take everything out of the chamber, the holder too.
sequence:
  - take: ct_flats
    count: 128               # noise in the flood becomes rings in every scan
    darks: 64
