"""The one training loop."""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from pipeline.config.params import Learning, Phase
from pipeline.errors import UserError
from pipeline.learning.data.clips import Clips, Rows
from pipeline.learning.methods.base import Objective
from pipeline.learning.models.attention import Batch, VideoModel
from pipeline.learning.progress import Progress

HISTORY_POINTS = 25
ROWS_PER_SCORING_BATCH = 1024


@torch.no_grad()
def score_adverbs(model: VideoModel, clips: Clips, rows: Rows) -> Tensor:
    """Rows x adverbs at each row's own action; higher is likelier."""
    text = model.text_for_scoring()
    parts = torch.arange(len(rows)).split(ROWS_PER_SCORING_BATCH)
    return torch.cat([model.scores(clips.batch(rows[part]), text) for part in parts]).cpu()


def _accuracy_over_adverbs(model: VideoModel, clips: Clips, rows: Rows) -> float | None:
    if not len(rows):
        return None
    scores = score_adverbs(model, clips, rows)
    row = torch.arange(len(rows))
    lead = scores[row, rows.adverb] - scores[row, model.antonym.cpu()[rows.adverb]]
    right = torch.bincount(rows.adverb, weights=(lead.sign() + 1) / 2)
    return 100 * float((right / torch.bincount(rows.adverb)).nanmean())


def _batch_in_view(views: dict[str | None, Clips], rows: Rows, view: str | None) -> Batch:
    return views[view].batch(rows)


def fit(
    method: Objective,
    views: dict[str | None, Clips],
    rows: dict[str, Rows],
    *,
    phase: Phase,
    learning: Learning,
    action_only_ratio: float | None,
    seed: int,
    title: str,
    progress_file: Path,
) -> list[dict[str, float | None]]:
    """Trains `method.model` for the whole schedule, and returns the rows of a HISTORY table.

    The plain clips are the view None. Validation rows are only watched: nothing is chosen by them.
    """
    model, labelled, action_only = method.model, rows["labelled"], rows["action_only"]
    clips = views[None]
    ratio = action_only_ratio or len(action_only) / len(labelled)
    torch.manual_seed(seed)
    # With a generator to themselves, the labelled batches are the same for every method.
    batch_order = torch.Generator().manual_seed(seed)
    optimiser = torch.optim.Adam(
        [parameter for parameter in model.parameters() if parameter.requires_grad],
        lr=phase.learning_rate,
        weight_decay=learning.weight_decay,
        fused=True,
    )
    progress = Progress(progress_file, [model, method, optimiser], batch_order, clips.device)
    for epoch in progress.remaining(phase.epochs, title):
        uses_action_only = method.start_epoch(epoch) and len(action_only) > 0
        steps = []
        for part in torch.randperm(len(labelled), generator=batch_order).split(learning.batch_size):
            text = model.text_for_step()
            losses = [method.labelled_loss(clips.batch(labelled[part]), text)]
            if uses_action_only:
                drawn = torch.randint(len(action_only), (max(round(ratio * len(part)), 1),))
                in_view = partial(_batch_in_view, views, action_only[drawn])
                losses.append(method.action_only_loss(in_view, text))
            stacked = torch.stack(losses)
            optimiser.zero_grad()
            stacked.sum().backward()
            optimiser.step()
            steps.append(stacked.detach())

        if (phase.epochs - 1 - epoch) % max(phase.epochs // HISTORY_POINTS, 1) == 0:
            means = torch.stack(steps).mean(dim=0)
            if not means.isfinite().all():
                raise UserError(f"{title}: the loss is not finite. Lower the learning rate.")
            tally = method.tally if uses_action_only else None
            progress.history.append(
                {
                    "epoch": epoch + 1,
                    "labelled_loss": float(means[0]),
                    "action_only_loss": float(means[1]) if uses_action_only else None,
                    "accepted": float(100 * tally.accepted.sum() / tally.proposed.sum())
                    if tally
                    else None,
                    "validation": _accuracy_over_adverbs(model, clips, rows["validation"]),
                }
            )
        progress.finish_epoch()
    return progress.history
