"""Measures of what a knob costs: predicted MOS, speaker similarity and acoustic descriptors."""
