"""Writes captions for a scene. Some have the faults of real ones, so that every filter is used."""

import numpy as np

from pipeline.synthetic.demo.scenes import MANNERS, Scene, long_tail

VERBS = {
    "bounce": ("bounces", "hops"),
    "spin": ("spins", "rotates"),
    "shake": ("shakes", "wobbles"),
    "swing": ("swings", "sways"),
    "circle": ("circles", "orbits"),
    "stretch": ("stretches",),
    "flip": ("flips",),
}
_WORDS = {
    "quickly": ("quickly", "rapidly"),
    "forwards": ("forwards", "forward"),
    "outdoors": ("outdoors", "outside"),
    "upwards": ("upwards", "upward"),
    "continuously": ("continuously", "constantly"),
    "periodically": ("periodically", "intermittently"),
    "gently": ("gently", "softly"),
    "firmly": ("firmly", "vigorously"),
    "evenly": ("evenly", "steadily"),
    "unevenly": ("unevenly", "shakily"),
    "in": ("inwards",),
    "out": ("outwards",),
}
_ANTONYM = {adverb: other for pair in MANNERS for adverb, other in (pair, pair[::-1])}
ADVERBS_MENTIONED = 3


def narrate(scene: Scene, is_first_clip: bool, random: np.random.Generator) -> list[str]:
    def pick(choices: tuple[str, ...]) -> str:
        return choices[random.choice(len(choices), p=long_tail(len(choices)))]

    def word(adverb: str) -> str:
        return pick(_WORDS.get(adverb, (adverb,)))

    def clause() -> str:
        return f"A {scene.subject} {pick(VERBS[scene.action])}"

    ranks = random.choice(len(MANNERS), ADVERBS_MENTIONED, False, long_tail(len(MANNERS)))
    adverbs = [scene.adverbs[rank] for rank in ranks]
    captions = [f"{clause()} {word(adverb)}." for adverb in adverbs]
    first_predicate = captions[0].removeprefix(f"A {scene.subject} ")
    faults = [
        (0.08, f"A {scene.subject} does not {scene.action} {_ANTONYM[adverbs[0]]}."),  # Negated.
        (0.10, f"It {pick(('probably', 'really', 'also'))} {first_predicate}"),  # Not visual.
        (0.08, f"{clause()} {word(adverbs[0])}."),  # Repeated.
        (0.05, f"It {VERBS[scene.action][0]} silently."),  # No caption has the antonym.
        (0.03, f"It {VERBS[scene.action][0]} merrily."),  # The adverb is unknown.
        (0.03, f"A {scene.subject} frolics {word(adverbs[0])}."),  # The verb is unknown.
        (0.10, f"There is a {scene.subject} with two eyes."),  # No adverb.
    ]
    captions += [caption for share, caption in faults if random.random() < share]
    if is_first_clip:  # These adverbs have too few uses.
        captions += [f"{clause()} neatly.", f"{clause()} messily."]
    if scene.action == "spin" and random.random() < 0.6:  # These have too few actions.
        captions.append(f"{clause()} {'completely' if 'firmly' in scene.adverbs else 'partially'}.")
    return captions
