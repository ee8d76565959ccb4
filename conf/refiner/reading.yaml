_target_: imrag.refiners.reading.ReadingRefiner
model: cross-encoder/ms-marco-MiniLM-L6-v2
lora_rank: 16
max_tokens: 192
shortlist: 5
links: 12
margin: 6.0
depth: 3
read_margin: 3.0
reader_weight: 0.5
reader:
  _target_: imrag.refiners.span_reader.SpanReader
  model: deepset/tinyroberta-squad2
  lora_rank: 16
  max_tokens: 320
  window_words: 120
  windows: 4
