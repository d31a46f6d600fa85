name: calibrate-markers
description: A CT and photographs of markers that both see. Run by `omt calibrate camera-to-ct`.
modality: calibration
chamber: phantom
prompt: Mount the marker phantom (white ceramic balls round a black post). No animal may be inside.
sequence:
  - take: ct
    views: 120
  - take: photos
    views: 12
    lifts_mm: [-12, 0, 12]
