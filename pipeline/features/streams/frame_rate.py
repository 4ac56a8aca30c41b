from pipeline.features.streams.quality import FrameRate as FrameRate
