"""Hand-written arithmetic for speed. A test holds each kernel to its plain version."""
