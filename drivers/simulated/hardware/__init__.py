"""How the hardware behaves. Simulators and emulators are two ways into the same models."""
