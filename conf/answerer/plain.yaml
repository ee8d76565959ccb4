_target_: imrag.reasoner.answerer.Answerer
