"""The base class of the critics that a bandwidth extension config can name.

It stands here beside `generators` and `degradation`, where other packages look for it.
Our own critics serve every task, and are in `espnet_cisbwe.critics`.
"""

from espnet_cisbwe.critics import Critic

__all__ = ["Critic"]
