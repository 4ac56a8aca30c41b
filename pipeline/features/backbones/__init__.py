"""The networks and optical flow methods that the streams run."""
