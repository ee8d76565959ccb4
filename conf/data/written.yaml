_target_: imrag.training.question_writing.written
writer:
  _target_: imrag.models.generator.TextGenerator
  model: google/flan-t5-large
  batch_size: 32
reader:
  _target_: imrag.reasoner.reader.Reader
