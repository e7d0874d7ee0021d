"""From transcripts to the labels of frames, and from the scores of frames back to words.

A word is a row of units, which are phones, letters or the whole word. A unit is a row of states,
and the network scores every state in every frame. Only `neural.py` loads torch.
"""
