name: ct
description: Micro-CT alone.
modality: ct
sequence:
  - take: ct
    views: 360
    exposure_s: 0.1
    binning: 4
    voltage_kv: 40
    current_ua: 300
    darks: 16
