"""A saved model's card."""

from pipeline.evaluation.scores import BLIND
from pipeline.inference.description import Description
from pipeline.reporting.export import escape, interval, markdown_table
from pipeline.reporting.findings import METRIC_TITLES, TaskFindings


def model_card(
    model: Description, task: TaskFindings, reliability: list[tuple[str, int, float, float]]
) -> str:
    rows, scores = task.rows_by_role(model.regime), task.headline(regime=model.regime)
    own, blind = (
        interval(*scores.filter(method=method)["score", "low", "high"].row(0))
        for method in (model.method, BLIND)
    )
    totals = {
        adverb: sum(counts.get(adverb, 0) for counts in model.labels.values())
        for pair in model.pairs
        for adverb in pair
    }
    pairs = (
        [
            " or ".join(pair),
            " and ".join(str(totals[m]) for m in pair),
            int(actions.sum()),
            f"{(1 + trust) / 2:.0%}",
        ]
        for pair, actions, trust in zip(
            model.pairs, model.grounded.T, model.trusts or [], strict=True
        )
    )
    bands = ([band, n, f"{said:.0%}", f"{right:.0%}"] for band, n, said, right in reliability)
    calibration = (
        f"Confidences were calibrated on {model.calibration_rows:,} held-out rows"
        if model.calibration_rows
        else "Confidences are not calibrated, since the split has no validation rows"
    )
    parts = [
        f"# {task.titles[model.method]} on {escape(', '.join(task.settings.datasets))}",
        "Given a clip and its action, this model chooses between opposite adverbs.",
        "```sh\nadverbs predict clip.mp4 --model THIS_FOLDER\n```",
        "## Training",
        f"Task `{model.task}`, labels: {model.regime.replace('_', ' ')}. It had "
        f"{rows['labelled']:,} labelled rows and {rows.get('action_only', 0):,} with an action "
        f"alone. The median clip lasted {model.clip_seconds} s. Its streams are "
        f"{escape(', '.join(model.streams))}; `model.json` has their settings and weight hashes.",
        f"Actions: {escape(', '.join(model.actions))}.",
        markdown_table(
            ["Adverbs", "Labelled rows", "Actions with ground", "Highest confidence"], pairs
        ),
        "## Accuracy",
        f"{METRIC_TITLES[task.settings.metric]}, on {rows['test']:,} test rows and averaged over "
        f"seeds: **{own}**. A video-blind guess scores {blind}. These weights are the first "
        f"seed's. {escape(task.caveat)}",
        f"{calibration}. They take an adverb and its antonym as equally likely beforehand. On the "
        "test rows, weighted likewise:",
        markdown_table(["Confidence", "Rows", "Mean confidence", "Right"], bands),
        "## Limits",
        "It knows nothing of footage unlike its training clips, and shares their biases. It judges "
        "the middle square of the picture, and can confuse two actions done at once. A pair with "
        "no ground for an action gets no answer, and neither does unfamiliar video. To tell which "
        "that is, `heads.safetensors` holds the mean features of training clips.",
    ]
    return "\n\n".join(parts) + "\n"
