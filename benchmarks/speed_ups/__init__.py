"""What each of a replica's start-up speed-ups saves, measured by leaving it out."""
