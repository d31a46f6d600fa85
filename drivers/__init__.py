"""One typed interface per kind of device, with vendor drivers, simulators and emulators."""
