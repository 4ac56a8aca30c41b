"""A saved model's card: the README.md in its folder."""

from pipeline.learning.models.descriptions import SavedDescription
from pipeline.reporting.export import comparison, escape, interval, markdown_table
from pipeline.reporting.results import BASELINES, METRIC_TITLES, TaskResults, labels_of


def _pair_table(model: SavedDescription) -> str:
    rows = []
    for pair, actions, trust in zip(model.pairs, model.grounded.T, model.trusts or [], strict=True):
        labels = [sum(counts.get(adverb, 0) for counts in model.labels.values()) for adverb in pair]
        highest = f"{(1 + trust) / 2:.0%}"
        answered = "All, from a no-label rule" if pair in model.ruled_pairs else actions.sum()
        rows.append([" or ".join(pair), " and ".join(map(str, labels)), answered, highest])
    header = ["Adverbs", "Labelled rows", "Actions answered", "Highest confidence"]
    return markdown_table(header, rows)


def _usage(model: SavedDescription) -> str:
    usage = "```sh\nadverbs predict clip.mp4 --model THIS_FOLDER\n```"
    if file := model.method_file:
        usage += (
            f"\n\nThe model needs the file that defines its method, {escape(file.name)} (SHA-256 "
            f"`{file.sha256}`). Use it in a study whose params name that file, or name the file in "
            "`ADVERBS_EXTENSIONS`. Code in the model's own folder is never run."
        )
    return usage


def _accuracy(model: SavedDescription, task: TaskResults) -> str:
    scores, gains = task.ranking(model.regime), task.gains(model.regime)
    score = scores[model.method]
    sentences = [
        f"{METRIC_TITLES[task.settings.metric]}, on {score['rows']:,} test rows and averaged over "
        f"seeds: **{interval(score)}**."
    ]
    others = BASELINES | {name: escape(task.titles[name]) for name in task.outside}
    for other, words in others.items():
        if gain := gains.get((model.method, other)):
            words = f"{words}, which scores {interval(scores[other])}"
            sentences.append(f"It {comparison(gain, words)}.")
    if task.folds:
        sentences.append(
            "The score is cross-validated: each row was tested by a model that had not trained on "
            "its group. These weights were then fitted on all folds, with the first seed."
        )
    else:
        sentences.append("These weights are the first seed's.")
    return " ".join([*sentences, escape(task.caveat)])


def model_card(
    model: SavedDescription, task: TaskResults, reliability: list[tuple[str, int, float, float]]
) -> str:
    """`reliability` has each band of confidence, its rows, its mean and its share of right rows."""
    rows = task.rows_by_role(model.regime)
    bands = [[band, n, f"{mean:.0%}", f"{right:.0%}"] for band, n, mean, right in reliability]
    calibration = (
        f"Confidences were calibrated on {model.calibration_rows:,} held-out rows"
        if model.calibration_rows
        else "Confidences are not calibrated, since the split has no validation rows"
    )
    by_fold = " For it, each fold is calibrated on the other folds." if task.folds else ""
    parts = [
        f"# {escape(task.titles[model.method])} on {escape(', '.join(task.settings.datasets))}",
        "Given a clip and its action, this model chooses between opposite adverbs.",
        _usage(model),
        "## Training",
        f"Task `{model.task}`, {labels_of(model.regime)}. It had "
        f"{rows['labelled']:,} labelled rows and {rows['action_only']:,} action-only rows. The "
        f"median clip lasted {model.clip_seconds} s. Its streams are "
        f"{escape(', '.join(model.streams))}; `model.json` has their settings and weight hashes.",
        f"Actions: {escape(', '.join(model.actions))}.",
        _pair_table(model),
        "## Accuracy",
        _accuracy(model, task),
        f"{calibration}. They assume that an adverb and its antonym are equally likely before the "
        f"clip is seen. This table weights the test rows in the same way.{by_fold}",
        markdown_table(["Confidence", "Rows", "Mean confidence", "Right"], bands),
        "## Limits",
        "The model knows nothing about footage unlike its training clips, and shares their biases. "
        "It sees only the part of the picture that its streams crop, and can confuse two actions "
        "done at once. It gives no answer for unfamiliar video, or for a pair that has neither a "
        "no-label rule nor training labels with the action. To detect unfamiliar video, "
        "`heads.safetensors` holds the mean features of training and test clips.",
    ]
    return "\n\n".join(parts) + "\n"
