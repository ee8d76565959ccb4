_target_: imrag.refiners.sentences.SentenceSelector
