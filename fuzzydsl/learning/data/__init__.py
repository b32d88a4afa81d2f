"""Data preparation that all learning commands share: `Dataset`, scaling and splits."""
