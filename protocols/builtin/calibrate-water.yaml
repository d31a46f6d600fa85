name: calibrate-water
description: A turn of the water phantom. Run by `omt calibrate panel`.
modality: calibration
chamber: phantom
prompt: Mount the water phantom (a 40 mm bottle, with no bubbles) upright on the axis. No animal may be inside.
sequence:
  - take: ct
    views: 180
