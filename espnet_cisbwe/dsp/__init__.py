"""Signal processing in NumPy alone, so that using it never loads torch."""
