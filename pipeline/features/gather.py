from pipeline.features.extract import write_features


def gather_features(clips, streams, settings, out):  # type: ignore[no-untyped-def]
    return write_features(clips, streams, out, settings)
