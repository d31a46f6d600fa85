name: calibrate-beads
description: Two turns of the bead phantom. Run by `omt calibrate ct-geometry`.
modality: calibration
chamber: phantom
prompt: Mount the bead phantom (20 titanium beads in a 38 mm rod) upright on the axis. No animal may be inside.
sequence:
  - take: ct
    views: 18
    lifts_mm: [-12, 12]      # the second height finds the lean of the lift
