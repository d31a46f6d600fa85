"""From a protocol and a station to steps that can be listed, timed and checked before anything moves."""
