"""From the picture to what is wanted, within the safety limits."""
