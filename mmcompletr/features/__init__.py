"""What the frozen networks make of photos, tile by tile."""
