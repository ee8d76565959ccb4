_target_: imrag.reasoner.notes.QuestionerWithNotes
