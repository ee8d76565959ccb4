# Any agent, on questions that are changed as users change them.
unchanged:
prefix vs unchanged: +stages.eval.change=prefix
typos vs unchanged: +stages.eval.change=typos
lower_case vs unchanged: +stages.eval.change=lower_case
no_punctuation vs unchanged: +stages.eval.change=no_punctuation
