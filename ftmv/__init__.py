"""Decoding of EEG, MEG and fMRI."""

__version__ = "0.1.0"
