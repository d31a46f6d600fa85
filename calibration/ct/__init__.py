"""The X-ray side: cone-beam geometry, panel corrections, their phantoms and their fits."""
