# The second phase with no critics, for the ablation.
base: compact_48k_critics.yaml
critics: []
