"""The learners' inner loops, compiled by numba on first use and cached on disk.

They are plain loops on purpose: each array expression adds to the time that compiling takes.
"""
