"""ESPnet tasks."""

from espnet_cisbwe.errors import require_training

require_training()
