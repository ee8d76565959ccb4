_target_: imrag.refiners.reading.ReadingRefiner
reader:
  _target_: imrag.refiners.span_reader.SpanReader
