"""Cone-beam CT: projection, and reconstruction by Feldkamp, Davis and Kress's method (FDK)."""
