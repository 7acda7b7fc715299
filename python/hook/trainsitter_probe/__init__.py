"""Written by trainsitter: reports what a training job does, and hands it its checkpoint.

Nothing here may raise into the job, draw a random number or call a collective. The training thread only takes notes;
files are left to a thread of our own, so that a slow disk holds up no step.
"""
