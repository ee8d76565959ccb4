"""Supervised training of the Questioner, the Refiner, its reader and the Answerer, on examples built from labels."""
