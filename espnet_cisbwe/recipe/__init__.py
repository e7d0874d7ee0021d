"""Stages 2 to 8 of the recipes.

The modules here hold what every task shares. Each folder holds one task: its subclasses of the
stages, and a `TASK` that describes it.
"""

from espnet_cisbwe.errors import require_training

require_training()
