"""One text file a case: steps, and the events expected after each wait."""
