"""What every layer needs: errors, input checks, compilation, steps and safe writes."""
