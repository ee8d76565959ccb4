_target_: imrag.reasoner.notes.AnswererWithNotes
