"""Simulated studies: recovery, calibration, planning and ideal performance."""
