"""What every other layer needs: settings, errors and the span format. It imports nothing heavy."""
