"""Turns a run into files that other tools read: model folders, model cards and a data set."""
