"""What each reason for dropping a row means, and the threshold behind it if there is one."""

from typing import NamedTuple

from pipeline.compute.isolation import HANG_SECONDS
from pipeline.config.params import Params
from pipeline.datasets.captions.readers import MAX_CAPTION_CHARACTERS
from pipeline.video.decode import END_SLACK_SECONDS
from pipeline.video.pictures import MAX_ASPECT_RATIO, MAX_PIXELS

UNKNOWN = "The report has no explanation for this reason."
MEANINGS = {
    # Captions
    "clip_not_listed": "The file has no entry for the caption's clip.",
    "bad_span": "The clip's span is empty, reversed or starts before 0.",
    "empty": "The caption has no text.",
    "too_long": "The caption is too long to parse.",
    "unreadable": "The file cannot be decoded.",
    "bad_cue": "The times of a subtitle cannot be read.",
    "not_in_folder": "The clip's video or feature file is not in the dataset's folder.",
    "unchecked": "The row is a model's guess, to which nobody has given a verdict.",
    "neither": "The row's verdict says that neither adverb of the pair applies.",
    "no_pair": "The caption has no verb with an adverb of the lexicon.",
    # Pairs
    "negated": "The caption denies that the action is done in this way.",
    "both_ways": "The caption names both opposites, as in 'up and down'.",
    "not_a_manner": "The words around the adverb give it another meaning.",
    "non_visual": "The lexicon lists the adverb as one that cannot be seen.",
    "unknown_adverb": "No cluster of the lexicon holds the adverb.",
    "unknown_verb": "No cluster of the lexicon holds the verb.",
    "idiom": "By the lexicon, the word does not describe a manner of this verb.",
    "checked_wrong": "A review marked the label as wrong, and gave no correction.",
    "action_not_labelled": "The row has no adverb, and its action has no labelled row.",
    "repeated": "Another caption or row already gave the clip this label.",
    "no_antonym": "No kept row has the opposite adverb.",
    "too_few_uses": "The adverb has too few rows.",
    "too_few_actions": "The adverb occurs with too few actions.",
    # Clips
    "gone": "The video is private, removed or not found.",
    "restricted": "The video is limited by country, age, payment or membership.",
    "try_again": "The download failed, and may work in another run.",
    "downloader_fault": "yt-dlp cannot read the video's page.",
    "bad_address": "The address is not that of a single, finished video.",
    "refused": "The site refused this machine.",
    "not_tried": "The download stage stopped before it reached the video.",
    "too_short": "The video ends before the clip does, or before its own header says.",
    "too_large": "The picture is too large or too narrow.",
    "decoder_crashed": "FFmpeg crashed on the video.",
    "decoder_hung": "FFmpeg stopped giving frames.",
    "not_finite": "A stream gave NaN, infinity or nothing for the clip.",
    # Splits
    "no_clip": "The row's clip has no features.",
    "pair_not_in_training": "The row is held out, and no training video has its action and adverb.",
    "seen_pair_in_held_out_video": "Its pair is for training, but its video is held out.",
    "video_held_out": "The row has no adverb, and its video is held out.",
    "video_in_target": "The row is in the source domain, but the target has its video too.",
    "group_in_test": "The given split has another row of its group in the test set.",
    "group_in_validation": "The given split has another row of its group in the validation set.",
    "marked_as_held_out": "The given split holds it out on a side that this task does not use.",
    "source_domain": "The row is in the source domain, which is not used in this way here.",
    # Unseen actions
    "negative": "The annotation says that the clip does not show the action.",
    "class_not_listed": "The list of classes does not have the row's class.",
    "no_class": "The video is in no class's folder.",
    "bad_box": "The actor's box is missing or invalid.",
    "no_actor": "The activity names no actor.",
    "not_good": "The dataset marks the annotation as not good.",
    "too_close_to_test_class": "The name of this training class is too near that of a test class.",
    "video_in_test": "The test set has this training row's video too.",
    "on_other_side_of_split": "The given split and the row's class put it on different sides.",
}


class Explanation(NamedTuple):
    meaning: str
    threshold: str  # Empty if the rule has no number.


def explain(reason: str, params: Params) -> Explanation:
    distances = sorted({f"{task.min_distance:g}" for task in params.zero_shot.values()})
    thresholds = {
        "too_long": f"Over {MAX_CAPTION_CHARACTERS:,} characters",
        "too_few_uses": f"Under {params.filter.min_uses} rows (filter.min_uses)",
        "too_few_actions": f"Under {params.filter.min_actions} actions (filter.min_actions)",
        "try_again": f"{params.download.retries} retries (download.retries)",
        "refused": f"{params.download.max_refusals} refusals in a row (download.max_refusals)",
        "too_short": f"Over {END_SLACK_SECONDS:g} s before the clip's end",
        "too_large": f"Over {MAX_PIXELS:,} pixels, or {MAX_ASPECT_RATIO} times as long as wide",
        "decoder_hung": f"{HANG_SECONDS:g} s without a frame",
        "too_close_to_test_class": f"A distance of {' or '.join(distances)} (min_distance)",
    }
    return Explanation(MEANINGS.get(reason, UNKNOWN), thresholds.get(reason, ""))
