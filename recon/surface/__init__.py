"""From camera frames to the light that leaves the body's surface."""
