"""Sentences that have to stand beside the scores of both adverb tasks and zero-shot tasks."""

RENDERED_NOTE = "The clips are rendered, so the scores say nothing of real footage."
FEW_GROUPS = 30


def sample_note(rows: int, groups: int) -> str:
    """Says how large the sample behind a test set's intervals is."""
    note = f"The test has {rows:,} {'row' if rows == 1 else 'rows'} in {groups:,} independent "
    note += "group" if groups == 1 else "groups"
    return f"{note}, too few to say much." if groups < FEW_GROUPS else f"{note}."
