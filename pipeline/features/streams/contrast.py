from pipeline.features.streams.quality import BLANK_UP_TO as BLANK_UP_TO
from pipeline.features.streams.quality import Contrast as Contrast
