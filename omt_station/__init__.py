"""The omt-station application: configuration, scans, the post-scan pipeline, studies, CLI and service."""
