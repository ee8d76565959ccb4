_target_: imrag.agents.closed_book.ClosedBook
