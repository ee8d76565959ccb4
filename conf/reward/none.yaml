# For an evaluation that needs no rewards in its monologues.
{}
