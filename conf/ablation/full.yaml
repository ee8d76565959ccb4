# @package _global_
# The recipe as it is, to compare the others with.
{}
