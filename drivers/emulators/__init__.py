"""Stand-ins that speak each device's own protocol to the real drivers, over the simulated hardware."""
