"""The stages of the recipes. The shell scripts only order them and launch their jobs."""
