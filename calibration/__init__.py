"""Models of the camera, the CT geometry and the detectors, and the fits that make them."""
