"""Tries the code in this folder on recorded runs, beside a base commit if one is named."""
