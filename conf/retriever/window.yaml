_target_: imrag.retrieval.window.SentenceWindow
