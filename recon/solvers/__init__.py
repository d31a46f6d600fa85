"""From light on the surface to the sources inside."""
