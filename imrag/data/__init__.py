"""Questions, labels and corpora."""
