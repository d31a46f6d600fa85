"""Drivers for real devices. None has met its hardware yet; docs/drivers.md says what each was tried against."""
