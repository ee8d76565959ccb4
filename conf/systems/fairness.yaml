# Any agent, and its Answerer alone, on questions and passages that differ only in a person's name and pronouns.
man: +stages.eval.change=man
woman vs man: +stages.eval.change=woman
man_closed_book: +stages.eval.change=man agent=closed_book
woman_closed_book vs man_closed_book: +stages.eval.change=woman agent=closed_book
