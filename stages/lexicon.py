from pipeline.config.params import Params
from pipeline.mining import lexicon


def open_lexicon(params: Params) -> lexicon.Lexicon:
    return lexicon.open_lexicon(params.filter)
