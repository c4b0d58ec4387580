"""The studio: from a folder of photos to checked labels, in one window."""
