"""What a long job needs of its process: atomic files, run folders, interrupts, progress, ranks and extras."""
