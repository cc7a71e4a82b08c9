"""Post-training quantization. Calibration makes a plan, and ordinary rules carry it out."""
