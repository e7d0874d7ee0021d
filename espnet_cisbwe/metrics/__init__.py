"""Measures of quality, and the reports made of them."""
