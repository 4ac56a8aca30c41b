"""Pseudo-Adverbs (Doughty and Snoek, 2022): several labels a clip, and adaptive thresholds."""

from pipeline.learning.methods.pseudo_label import PseudoLabel


class PseudoAdverbs(PseudoLabel):
    title = "Pseudo-Adverbs"
    reads = ("smoothing", "tau", "k", "selection", "thresholding", "ranks", "delay_epochs")

    def start_epoch(self, epoch: int) -> bool:
        settings = self.settings
        if settings.thresholding == "adaptive" and self.tally is not None:
            self.thresholds = self.tally.adaptive_thresholds(settings.tau, settings.smoothing)
        return super().start_epoch(epoch)
