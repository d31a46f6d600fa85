name: ct-long
description: Micro-CT at two heights, stitched, for an animal longer than the panel.
modality: ct
sequence:
  - take: ct
    views: 360
    lifts_mm: [-30, 30]
    exposure_s: 0.1
    binning: 4
    voltage_kv: 40
    current_ua: 300
    darks: 16
