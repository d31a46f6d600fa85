"""The optical camera: its geometry, its sensor, its radiometry, and the fits that find them."""
